"""From text to a synthesiser's tokens. What it cannot say is refused, never passed over."""

from pyspeech import textfile
from pyspeech.errors import UserError, some
from pyspeech.tokens.vocabulary import Vocabulary

MAX_TOKENS = 500
END = 0


def spell(text: str, vocabulary: Vocabulary) -> list[int]:
    """Give the tokens, then END, on which attention can rest when the words are done."""
    words = textfile.words(text)
    if not words:
        raise UserError("the text is empty")
    if vocabulary.kind == "characters":
        words = [_in_known_case(word, vocabulary) for word in words]
    known = vocabulary.spellings(set(words))
    if unknown := [word for word in dict.fromkeys(words) if word not in known]:
        raise UserError(_explain(unknown, vocabulary))
    tokens = vocabulary.encode(words) or []
    if len(tokens) > MAX_TOKENS:
        raise UserError(
            f"the text has {len(tokens)} {vocabulary.kind}, over the limit of {MAX_TOKENS}; "
            "give one sentence at a time"
        )
    return [*tokens, END]


def _in_known_case(word: str, vocabulary: Vocabulary) -> str:
    known = vocabulary.tokens
    if word in known:  # A noise, such as [NOISE], is one token.
        return word
    return "".join(c.swapcase() if c not in known and c.swapcase() in known else c for c in word)


def _explain(unknown: list[str], vocabulary: Vocabulary) -> str:
    if vocabulary.lexicon:
        return f"the model's lexicon lacks {some(map(repr, unknown))}"
    if vocabulary.kind == "characters":
        unknown = sorted(set("".join(unknown)).difference(vocabulary.tokens)) or unknown
    return (
        f"the model's {vocabulary.kind} do not include {some(map(repr, unknown))}; "
        "write the text as its transcripts were written"
    )
