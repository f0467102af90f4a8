import pytest

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.tasks.tts import spelling
from pyspeech.tasks.tts.spelling import only_heard, spell
from pyspeech.tokens.settings import TokenSettings
from pyspeech.tokens.vocabulary import Vocabulary

LETTERS = Vocabulary.learn(TokenSettings(), [["a", "café", "Cafe.", "[NOISE]"]], None)
PHONES = Vocabulary.learn(
    TokenSettings(kind="phones"), [["two"]], Lexicon({"two": (("T", "UW"), ("T", "AH"))})
)


def said(text, vocabulary):
    *tokens, end = spell(text, vocabulary)
    assert end == 0
    return " ".join(vocabulary.symbols(tokens))


def test_spaces_and_accents_are_read_in_any_form():
    assert said(" a\u00a0\n cafe\u0301\t", LETTERS) == "a <space> c a f é"


def test_case_changes_only_where_the_model_lacks_the_letter():
    assert said("CAFE. [NOISE]", LETTERS) == "C a f e . <space> [NOISE]"


def test_words_take_their_first_pronunciation():
    assert said("Two two", PHONES) == "T UW T UW"


def test_phones_that_training_never_had_are_not_said():
    entries = {"two": ["T UW"], "toot": ["T UH T", "T UW T"], "tea": ["T IY"]}
    lexicon = Lexicon({word: tuple(tuple(p.split()) for p in ps) for word, ps in entries.items()})
    sentences = [["two"], ["tea", "unlisted"]]  # The second is left out of training.
    whole = Vocabulary.learn(TokenSettings(kind="phones"), sentences, lexicon)
    heard = only_heard(whole, sentences)
    assert said("toot two", heard) == "T UW T T UW"
    with pytest.raises(UserError, match="never heard the phones IY, of 'tea'"):
        spell("two tea", heard)


@pytest.mark.parametrize(
    ("text", "vocabulary", "message"),
    [
        ("", LETTERS, "the text is empty"),
        (" \u3000\n", PHONES, "the text is empty"),
        ("a 7 café!", LETTERS, "characters do not include '7';"),
        ("a\u200bc\udce9", LETTERS, r"do not include '\\udce9';"),
        ("<UNK>", LETTERS, "do not include '<'"),
        ("two ten, two—six", PHONES, "lexicon lacks 'ten', 'six'"),
        ("a" * 501, LETTERS, "501 characters, over the limit of 500"),
        ("two " * 251, PHONES, "502 phones, over the limit of 500"),
    ],
    ids=range(8),
)
def test_what_cannot_be_said_is_refused(text, vocabulary, message):
    with pytest.raises(UserError, match=message):
        spell(text, vocabulary)


@pytest.mark.parametrize("text", ["“Two—two!”", "two...(TWO)", "t\u00adwo，two。"])
def test_typed_text_finds_the_lexicons_words(text):
    assert said(text, PHONES) == "T UW T UW"


def test_marks_become_those_that_the_model_learned_or_are_left_out():
    letters = Vocabulary.learn(TokenSettings(), [["a'b,", "a-b."]], None)
    assert said("«a’b，» a—b… a/b!", letters).replace(" ", "").split("<space>") == (
        ["a'b,", "a--b...", "a", "b"]
    )


def test_a_transcript_is_taken_as_it_is():
    with pytest.raises(UserError, match=r"lexicon lacks 'two\.'"):
        spelling.spell_transcript("two.", PHONES)
