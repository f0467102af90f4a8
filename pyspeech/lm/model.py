"""A back-off n-gram model as sorted arrays, which scores many words at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from pyspeech.lm import arpa
from pyspeech.lm.arpa import END, NEVER, START, Section
from pyspeech.lm.text import START_ID, Text
from pyspeech.lm.vocabulary import is_unknown

ABSENT = -1
"""In place of a word's id or an n-gram's index, where the model has none."""

_BLOCK = 1 << 18
# Six decimals of a logarithm cannot tell a smaller remainder of probability from none.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Level:
    """The n-grams of one order, with logarithms to base 10."""

    keys: np.ndarray
    """Sorted: the index of the history in the level below × the vocabulary's size + the word."""
    probabilities: np.ndarray
    backoffs: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, probabilities: np.ndarray) -> Self:
        """Make a level of plain probabilities, with back-off weights of one for now."""
        return cls(keys, logarithm(probabilities), np.zeros(len(keys), np.float32))

    def __len__(self) -> int:
        return len(self.keys)


class NgramModel:
    """A trie with a level for each order. The history of every n-gram is an n-gram too.

    A word's id is its index in `vocabulary` and among the 1-grams. START and END have ids.
    """

    def __init__(self, vocabulary: Sequence[str], levels: Iterable[Level]) -> None:
        self.vocabulary = vocabulary
        self.levels = [level for level in levels if len(level)]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read an ARPA file. A history that it omits gets the probability that it implies."""
        vocabulary, sections = arpa.read(path)
        model = cls(vocabulary, [])
        histories = [np.zeros(len(section.ngrams), np.int64) for section in sections]
        while sections and len(sections[-1].ngrams) == 0:
            del sections[-1], histories[-1]
        for column in range(len(sections)):
            own, longer = sections[column], sections[column + 1 :]
            keys = [
                indices * len(vocabulary) + section.ngrams[:, column]
                for indices, section in zip(histories, [own, *longer], strict=True)
            ]
            histories = model._add_level(own, keys[0], keys[1:])
        model.levels[-1].backoffs[:] = 0
        return model

    def write(self, path: Path) -> None:
        """Write an ARPA file, gzipped if its name ends in .gz."""
        sections = (
            Section(ngrams, level.probabilities[block], level.backoffs[block])
            for order, level in enumerate(self.levels, 1)
            for block, ngrams in self.blocks(order)
        )
        arpa.write(path, self.vocabulary, self.sizes, sections)

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def sizes(self) -> list[int]:
        """The number of n-grams of each order."""
        return [len(level) for level in self.levels]

    @property
    def words(self) -> set[str]:
        return set(self.vocabulary) - {START, END}

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.vocabulary)}

    @cached_property
    def unknown_id(self) -> int:
        """That of <UNK> in any case, or ABSENT."""
        return next((self.ids[word] for word in self.vocabulary if is_unknown(word)), ABSENT)

    def ids_of(self, words: Iterable[str]) -> np.ndarray:
        """Words that the model lacks get `unknown_id`."""
        return np.array([self.ids.get(word, self.unknown_id) for word in words], np.int32)

    def describe(self) -> str:
        return ", ".join(f"{size:,} {order}-grams" for order, size in enumerate(self.sizes, 1))

    # Scores

    def score(self, sentences: Iterable[Sequence[str]]) -> np.ndarray:
        """Give the log10 probability of each sentence with its end, as for rescoring.

        An unknown word scores as the rarest 1-gram: <UNK>'s own probability is that of all
        unknown words together, and would favour them.
        """
        text = Text.of(sentences)
        unigrams = self.levels[0].probabilities
        rarest = unigrams.min(initial=0, where=unigrams > NEVER)
        scores = np.nan_to_num(self.word_scores(text), nan=rarest)
        return np.add.reduceat(scores, np.flatnonzero(text.ids == START_ID))

    def word_scores(self, text: Text) -> np.ndarray:
        """Give the log10 probability of each token: 0 for START, and NaN for an unknown word."""
        words = self.ids_of(text.words)[text.ids]
        scores = self._unigram_scores(words)
        indices = words
        for order in range(2, self.order + 1):
            indices = self._lengthen(order, _before(indices, text), words, scores)
        scores[words == self.unknown_id] = np.nan
        scores[text.ids == START_ID] = 0
        return scores

    def start(self, count: int) -> np.ndarray:
        """Give `count` states for `advance`, each at the start of a sentence."""
        states = np.full((count, self.order - 1), ABSENT)
        states[:, :1] = self.ids[START]
        return states

    def advance(self, states: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the log10 probability of a word's id after each state, and the states after that.

        `states` is (count, order - 1): the index of the last word, of the last two, and so on.
        """
        scores = self._unigram_scores(words)
        indices = [words]
        for order in range(2, self.order + 1):
            indices.append(self._lengthen(order, states[:, order - 2], words, scores))
        return scores, np.stack(indices, axis=1)[:, :-1]

    def conditional(self, ngrams: np.ndarray) -> np.ndarray:
        """Give the log10 probability of each row's last id. Those before it may be ABSENT."""
        words = ngrams[:, -1]
        scores = self._unigram_scores(words)
        for order in range(2, min(self.order, ngrams.shape[1]) + 1):
            self._lengthen(order, self.find(ngrams[:, -order:-1]), words, scores)
        return scores

    def _unigram_scores(self, words: np.ndarray) -> np.ndarray:
        return np.array(self.levels[0].probabilities[words], float)

    def _lengthen(
        self, order: int, histories: np.ndarray, words: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """Turn the words' scores at the order below into those at this one, and give indices."""
        indices = self._children(order, histories, words)
        known, found = histories != ABSENT, indices != ABSENT
        scores[known] += self.levels[order - 2].backoffs[histories[known]]
        scores[found] = self.levels[order - 1].probabilities[indices[found]]
        return indices

    # The trie

    def find(self, ngrams: np.ndarray) -> np.ndarray:
        """Give the index in its level of each row of ids, or ABSENT."""
        indices = ngrams[:, 0]
        for order in range(2, ngrams.shape[1] + 1):
            indices = self._children(order, indices, ngrams[:, order - 1])
        return indices

    def occurrences(self, text: Text) -> Iterator[np.ndarray]:
        """Count how often each n-gram occurs in a text, for one order after another."""
        indices = words = self.ids_of(text.words)[text.ids]
        for order, level in enumerate(self.levels, 1):
            if order > 1:
                indices = self._children(order, _before(indices, text), words)
            yield np.bincount(indices[indices != ABSENT], minlength=len(level))

    def histories(self, order: int) -> np.ndarray:
        """Give the index of each n-gram's history in the level below."""
        return np.asarray(self.levels[order - 1].keys // len(self.vocabulary))

    def ngrams(self, order: int, keys: np.ndarray) -> np.ndarray:
        """Spell out keys of an order as (count, order) ids."""
        ngrams = np.empty((len(keys), order), np.int32)
        for column in range(order - 1, 0, -1):
            histories, ngrams[:, column] = np.divmod(keys, len(self.vocabulary))
            keys = self.levels[column - 1].keys[histories]
        ngrams[:, 0] = keys
        return ngrams

    def blocks(self, order: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Give a level's n-grams as rows of ids, few enough at a time to need little memory."""
        keys = self.levels[order - 1].keys
        for block in slices(len(keys)):
            yield block, self.ngrams(order, keys[block])

    def _children(self, order: int, histories: np.ndarray, words: np.ndarray) -> np.ndarray:
        indices = np.full(len(words), ABSENT)
        rows = np.flatnonzero((histories != ABSENT) & (words != ABSENT))
        keys = histories[rows].astype(np.int64) * len(self.vocabulary) + words[rows]
        indices[rows] = _search(self.levels[order - 1].keys, keys)
        return indices

    def _add_level(
        self, section: Section, keys: np.ndarray, needed: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Add a section's n-grams and any `needed` keys, and give the indices of those keys."""
        ranking = np.argsort(keys, kind="stable")
        level = Level(keys[ranking], section.probabilities[ranking], section.backoffs[ranking])
        indices = [_search(level.keys, each) for each in needed]
        lacking = [each[found == ABSENT] for each, found in zip(needed, indices, strict=True)]
        if any(map(len, lacking)):
            added = np.unique(np.concatenate(lacking))
            ngrams = self.ngrams(self.order + 1, added)
            implied = self.levels[-1].backoffs[added // len(self.vocabulary)]
            implied = np.clip(implied + self.conditional(ngrams[:, 1:]), NEVER, 0)
            places = np.searchsorted(level.keys, added)
            level = Level(
                np.insert(level.keys, places, added),
                np.insert(level.probabilities, places, implied),
                np.insert(level.backoffs, places, 0),
            )
            indices = [_search(level.keys, each) for each in needed]
        self.levels.append(level)
        return indices

    # Back-off weights

    def lower_order(self, order: int) -> np.ndarray:
        """Give the plain probability of each n-gram's word, without its history's first word."""
        parts = [10 ** self.conditional(ngrams[:, 1:]) for _, ngrams in self.blocks(order)]
        return np.concatenate(parts)

    def remainders(self, order: int, probabilities: np.ndarray) -> np.ndarray:
        """Give for each history what these plain probabilities of its n-grams leave of one."""
        totals = np.bincount(self.histories(order), probabilities, len(self.levels[order - 2]))
        return np.maximum(1 - totals, _ROUNDING)

    def set_backoffs(self) -> None:
        """Make the probabilities after every history sum to one."""
        for order in range(2, self.order + 1):
            left = self.remainders(order, plain(self.levels[order - 1].probabilities))
            left_below = self.remainders(order, self.lower_order(order))
            self.levels[order - 2].backoffs[:] = np.log10(left / left_below)
        self.levels[-1].backoffs[:] = 0


def logarithm(probabilities: np.ndarray) -> np.ndarray:
    logarithms: np.ndarray = np.log10(np.maximum(probabilities, 10**NEVER))
    return logarithms.astype(np.float32)


def plain(logarithms: np.ndarray) -> np.ndarray:
    probabilities: np.ndarray = np.power(10.0, logarithms, dtype=float)
    return probabilities


def slices(count: int) -> Iterator[slice]:
    return (slice(first, first + _BLOCK) for first in range(0, count, _BLOCK))


def _before(indices: np.ndarray, text: Text) -> np.ndarray:
    """Give each token the index of the one before it in its sentence."""
    return np.where(text.ids == START_ID, ABSENT, np.roll(indices, 1))


def _search(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if len(keys) == 0:
        return np.full(len(wanted), ABSENT)
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, ABSENT)
