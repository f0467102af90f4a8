import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.tokens.typed_text import find_words

PLAIN = ["six", "two", "café", "don't", "x-ray", "London"]
LEXICON = {*PLAIN, "x", "ray", "u.s.", "u", "s", "'em", "em", "[noise]", "noise", "<UNK>", "3", "5"}
LEXICON |= {"l’eau", "می\u200cروم", "and/or", "don", "t"}
BETWEEN = [*" —–-‑/,;。，、／(\u200b…", "--", "...", " - ", ". . .", "?!", "”—“"]


def known(text):
    return [word.known for word in find_words(text, LEXICON.__contains__)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("X‑ray—six x-ray/two", "x-ray six x-ray two"),
        ("(U.S.), u.s./two six...U.S.", "u.s. u.s. two six u.s."),
        ("‘Don’t’ donʼt don`t ’em, 'six'", "don't don't don't 'em six"),
        ("[noise], [six] {two} «<UNK>»", "[noise] six two <UNK>"),
        ("s\u00adix t\u200bwo \u200esix\u2060 \u200b \ufeff", "six two six"),
        ("ＳＩＸ！「ｔｗｏ」 LONDON", "six two London"),
        ("l'eau and/or می\u200cروم", "l’eau and/or می\u200cروم"),
        ("— ... ?", ""),
    ],
)
def test_the_longest_word_of_the_lexicon_is_found(text, expected):
    assert known(text) == expected.split()


@pytest.mark.parametrize("text", ["3.5", "3/5", "six's", "six%", "six&two", "＆", "six\u00adtwo"])
def test_what_would_be_read_otherwise_is_not_taken_apart(text):
    assert known(text) == [None]


def test_words_keep_their_spelling_without_what_parts_them_or_is_invisible():
    found = find_words("“Six—(tw\u00ado),sept...six!”", LEXICON.__contains__)
    assert found == [("“Six", "six"), ("(two),", "two"), ("sept", None), ("six!”", "six")]


@given(st.lists(st.tuples(st.sampled_from(PLAIN), st.sampled_from(BETWEEN), st.booleans())))
def test_no_punctuation_between_words_hides_them(items):
    text = "".join((word.upper() if loud else word) + mark for word, mark, loud in items)
    assert known(text) == [word for word, _, _ in items]


@given(st.text())
def test_no_letter_is_lost(text):
    words = find_words(text, lambda word: False)
    assert sum(c.isascii() and c.isalnum() for word in words for c in word.typed) == sum(
        c.isascii() and c.isalnum() for c in unicodedata.normalize("NFC", text)
    )
