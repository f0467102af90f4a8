"""Words that a model's text never had, added as 1-grams."""

from collections.abc import Collection

import numpy as np

from pyspeech.lm.model import Level, NgramModel, logarithm
from pyspeech.lm.text import Text

MAX_SHARE = 0.05
"""The most probability that new words have together, unless the user gives theirs."""


def with_words(model: NgramModel, words: Collection[str], probability: float) -> NgramModel:
    """Give each word a 1-gram of at least this probability. Other n-grams stay as they are."""
    added = sorted(set(words).difference(model.vocabulary))
    old, new = len(model.vocabulary), len(model.vocabulary) + len(added)
    unigrams = Level(
        np.arange(new),
        np.pad(model.levels[0].probabilities, (0, len(added)), constant_values=-np.inf),
        np.pad(model.levels[0].backoffs, (0, len(added))),
    )
    longer = (
        Level(level.keys // old * new + level.keys % old, level.probabilities, level.backoffs)
        for level in model.levels[1:]
    )
    larger = NgramModel([*model.vocabulary, *added], [unigrams, *longer])
    ids = larger.ids_of(words)
    floor = logarithm(np.array(probability))
    unigrams.probabilities[ids] = np.maximum(unigrams.probabilities[ids], floor)
    return larger


def average_probability(model: NgramModel, count: int) -> float:
    """For each of `count` new words: that of an average word, within their MAX_SHARE."""
    return min(1 / (len(model.words) + count), MAX_SHARE / count)


def unseen_probability(text: Text, count: int) -> float:
    """For each of `count` words that a text lacks: its part of the Good-Turing estimate.

    Together they are as likely as the words that occur once, so a closed vocabulary loses almost
    nothing to them, however many they are. None is likelier than a word that occurs once.
    """
    counts = text.counts()
    once = max(sum(each == 1 for each in counts.values()), 1)
    return min(once / counts.total() / count, 1 / counts.total(), MAX_SHARE / count)
