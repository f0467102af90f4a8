"""More knowledge of the language on a lattice's arcs: a larger n-gram model, and phrases."""

import logging
import math
from collections.abc import Mapping, Sequence

import numpy as np

from pyspeech.lm.arpa import END, NEVER
from pyspeech.lm.model import ABSENT, NgramModel
from pyspeech.search.lattice import Lattice
from pyspeech.search.second_pass import Weights

log = logging.getLogger(__name__)

_SUSPICIOUS_SHARE = 0.9
MAX_HISTORIES = 30
"""The most copies of one node, each for another history."""


class NgramRescorer:
    def __init__(self, model: NgramModel, words: Mapping[int, str]) -> None:
        """`words` are the graph's, by their labels."""
        self._model = model
        self._ids = np.full(max(words, default=0) + 2, model.ids[END])
        self._ids[list(words)] = model.ids_of(words.values())
        spoken = self._ids[list(words)]
        lacking = ((spoken == model.unknown_id) | (spoken == ABSENT)).mean()
        if lacking > _SUSPICIOUS_SHARE:
            log.warning(
                "the rescoring model lacks %.0f%% of the graph's words; check their case",
                100 * lacking,
            )
        # <UNK>'s own probability is that of all unknown words together, and would favour them.
        unigrams = model.levels[0].probabilities
        self._rarest = unigrams.min(initial=0, where=unigrams > NEVER)

    def __call__(self, lattice: Lattice, weights: Weights) -> Lattice:
        """The same paths, with the model's costs in `ngram`."""
        start, end = self._model.start(1)[0], len(self._ids) - 1
        return lattice.expanded("ngram", start, self._step, weights, MAX_HISTORIES, end)

    def _step(self, histories: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ids = self._ids[labels]
        scores, histories = self._model.advance(histories, ids)
        scores[(ids == self._model.unknown_id) | (ids == ABSENT)] = self._rarest
        return -math.log(10) * scores, histories


class Phrases:
    """Rewards each word of a phrase, but only on paths that have the whole phrase."""

    def __init__(self, phrases: Sequence[Sequence[int]], bonus: float) -> None:
        self.bonus = bonus
        self._phrases = {tuple(phrase) for phrase in phrases}
        self.labels = sorted({label for phrase in phrases for label in phrase})
        # A history is the longest ending of a path that a phrase begins with.
        self._prefixes = sorted({p[:size] for p in self._phrases for size in range(len(p))})
        self._numbers = {prefix: number for number, prefix in enumerate(self._prefixes)}

    def __call__(self, lattice: Lattice, weights: Weights) -> Lattice:
        """The same paths, with the rewards in `bonus`."""
        return lattice.expanded("bonus", np.zeros(1, int), self._step, weights, len(self._prefixes))

    def _step(self, histories: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rewards, after = [], []
        for history, label in zip(histories[:, 0].tolist(), labels.tolist(), strict=True):
            words = (*self._prefixes[history], label)
            endings = [words[first:] for first in range(len(words) + 1)]
            rewards.append(next((len(end) for end in endings if end in self._phrases), 0))
            after.append(next(self._numbers[end] for end in endings if end in self._numbers))
        return self.bonus * np.array(rewards), np.array(after)[:, None]
