"""From text to a synthesiser's tokens. A word that it cannot say is refused, never passed over."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pyspeech.errors import UserError, some
from pyspeech.storage import textfile
from pyspeech.tokens.typed_text import bare, find_words
from pyspeech.tokens.vocabulary import Vocabulary

MAX_TOKENS = 500
END = 0


def only_heard(vocabulary: Vocabulary, sentences: Iterable[Sequence[str]]) -> Vocabulary:
    """Drop the lexicon's phones that no training sentence has: nothing teaches how they sound."""
    if not vocabulary.lexicon:
        return vocabulary
    heard = {token for words in sentences for token in vocabulary.encode(words) or ()}
    end, unknown, *_ = vocabulary.tokens
    return replace(vocabulary, tokens=(end, unknown, *vocabulary.symbols(sorted(heard))))


def spell(text: str, vocabulary: Vocabulary) -> list[int]:
    """Spell text as people type it. Punctuation that the model lacks is left out."""

    def knows(word: str) -> bool:
        return bool(vocabulary.spellings([_in_known_case(word, vocabulary)]))

    words = (word.known or bare(word.typed) for word in find_words(text, knows))
    return spell_transcript(" ".join(words), vocabulary)


def spell_transcript(text: str, vocabulary: Vocabulary) -> list[int]:
    """Give the tokens, then END, on which attention can rest when the words are done."""
    words = [_in_known_case(word, vocabulary) for word in textfile.words(text)]
    if not words:
        raise UserError("the text is empty")
    known = vocabulary.spellings(set(words))
    if unknown := [word for word in dict.fromkeys(words) if word not in known]:
        raise UserError(_explain(unknown, vocabulary))
    tokens = vocabulary.join(known[word][0] for word in words)
    if len(tokens) > MAX_TOKENS:
        raise UserError(
            f"the text has {len(tokens)} {vocabulary.kind}, over the limit of {MAX_TOKENS}; "
            "give one sentence at a time"
        )
    return [*tokens, END]


def _in_known_case(word: str, vocabulary: Vocabulary) -> str:
    known = vocabulary.tokens
    if vocabulary.kind != "characters" or word in known:  # A noise, such as [NOISE], is one token.
        return word
    return "".join(c.swapcase() if c not in known and c.swapcase() in known else c for c in word)


def _explain(unknown: list[str], vocabulary: Vocabulary) -> str:
    if vocabulary.lexicon:
        listed = vocabulary.lexicon.for_words(unknown)
        if absent := [word for word in unknown if word not in listed]:
            return f"the model's lexicon lacks {some(map(repr, absent))}"
        unheard = (phone for phone in listed.phones if phone not in vocabulary.tokens)
        return f"the model never heard the phones {some(unheard)}, of {some(map(repr, unknown))}"
    if vocabulary.kind == "characters":
        unknown = sorted(set("".join(unknown)).difference(vocabulary.tokens)) or unknown
    return (
        f"the model's {vocabulary.kind} do not include {some(map(repr, unknown))}; "
        "write the text as its transcripts were written"
    )
