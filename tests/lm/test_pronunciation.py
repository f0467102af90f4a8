import random
from itertools import product
from math import prod

import numpy as np
import pytest

from pyspeech.errors import UserError
from pyspeech.lm import graphones, pronunciation
from pyspeech.lm.pronunciation import PronunciationModel


def trained(lines):
    rows = [line.split() for line in lines.split(",")]
    return PronunciationModel.train({word: [tuple(phones)] for word, *phones in rows})


def spoken(word):
    """A language with two letters for a phone, two phones for a letter, and a soft c."""
    for letters, phones in [("sh", "S"), ("x", "ks"), ("ci", "si"), ("c", "k")]:
        word = word.replace(letters, phones)
    return tuple(word.removesuffix("e"))


@pytest.mark.parametrize("limit", [1000, 300])
def test_the_rules_of_a_spelling_are_learned(monkeypatch, limit):
    monkeypatch.setattr(pronunciation, "MAX_ENTRIES", limit)
    syllables = list(map("".join, product(["sh", "s", "x", "c", "t"], "aie")))
    words = random.Random(0).sample(list(map("".join, product(syllables, repeat=3))), 500)
    model = PronunciationModel.train({word: [spoken(word)] for word in words[100:]})
    found = model.pronounce(words[:100])
    assert sum(found[word] == spoken(word) for word in found) >= 98


@pytest.mark.parametrize(
    ("lexicon", "word", "phones"),
    [
        ("cat K AE T", "TAC", "T AE K"),
        ("cat K AE T", "t'à-c", "T AE K"),
        ("мама m a m a, дом d o m", "Мода", "m o d a"),
        ("中国 zh ong g uo, 人 r en", "国人", "g uo r en"),
        ("가 k a, 노 n o", "나고", "n a k o"),
        ("さか s a k a, あさ a s a, かに k a n i", "あに", "a n i"),
    ],
)
def test_a_tiny_lexicon_of_any_script_will_do(lexicon, word, phones):
    assert trained(lexicon).pronounce([word]) == {word: tuple(phones.split())}


def test_what_cannot_be_pronounced_is_said():
    model = trained("at A T, ta T A, ate A T, tae T A, a A, t T, [tat] SPN, <UNK> SPN")
    words = ["cat", "a1", "", "-", "[tat]", "k", "e", "a" * 65]
    assert model.pronounce(words) == dict.fromkeys(words)


@pytest.mark.parametrize("lexicon", ["<UNK> SPN", "w a b c d e f g h i"])
def test_a_lexicon_with_nothing_to_learn_is_refused(lexicon):
    with pytest.raises(UserError, match="cannot learn pronunciations"):
        trained(lexicon)


def test_alignment_agrees_with_a_list_of_all_paths():
    weights = np.random.default_rng(0).random((4, 3, 6, 1))
    paths = [
        [(letter, width, sum(widths[:letter]), 0) for letter, width in enumerate(widths)]
        for widths in product(range(3), repeat=4)
        if sum(widths) == 5
    ]
    totals = [prod(weights[arc] for arc in path) for path in paths]
    expected = np.zeros_like(weights)
    for path, total in zip(paths, totals, strict=True):
        for arc in path:
            expected[arc] += total / sum(totals)
    assert graphones._posteriors(weights) == pytest.approx(expected)
    arcs = np.arange(weights.size).reshape(weights.shape)
    best = [arcs[arc] for arc in paths[np.argmax(totals)]]
    assert graphones._best_paths(arcs, np.log(weights)).tolist() == [best]
