import pytest

from pyspeech.graphs.letters import spell
from pyspeech.graphs.lexicon import Lexicon


@pytest.mark.parametrize(
    ("word", "letters"),
    [
        ("DON’T", "d o n t"),
        ("Été-là", "é t é l à"),
        ("İz", "i z"),
        ("Окно", "о к н о"),
        ("हिं", "ह ि ं"),
        ("한", "\u1112 \u1161 \u11ab"),
        ("1b", "DIGIT_ONE b"),
    ],
)
def test_words_of_any_script_are_spelled_and_stored(word, letters, tmp_path):
    spell([word]).write(tmp_path / "lexicon")
    assert Lexicon.read(tmp_path / "lexicon").pronunciations == {word: (tuple(letters.split()),)}


def test_unseen_letters_lose_their_accents_or_their_words():
    found = spell(["àé", "ax", "--", "[a]"], known="aeé")
    assert found.pronunciations == {"àé": (("a", "é"),)}
