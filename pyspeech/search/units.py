"""A model's phones or tokens, its "units", as the searches of imperfect transcripts see them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from pyspeech.search.forced import Gaps, Part

PAUSE = 0
"""The unit of silence, or CTC's blank."""


class UnitSearch(ABC):
    """What an HMM and CTC have in common. `scores` are (frames, columns) logarithms."""

    shortest_unit = 1
    """In frames."""

    @abstractmethod
    def spell(self, word: str) -> Sequence[int]:
        """The units of a known word's first pronunciation."""

    @abstractmethod
    def unit_scores(self, scores: np.ndarray) -> np.ndarray:
        """(frames, units): the score of each unit's best column."""

    @abstractmethod
    def force(
        self, words: Sequence[str], scores: np.ndarray, gaps: Gaps = Gaps.NONE
    ) -> list[list[Part]] | None:
        """Each word's units on the best path; None if none fits. A skipped word has no units."""

    def recognise(self, unit_scores: np.ndarray) -> np.ndarray:
        """The units that are heard with no text or lexicon, as (units, 3) rows of a `Part`.

        Each frame takes its best unit. Pauses, and runs too short to be a unit, are left out.
        """
        best = unit_scores.argmax(axis=1)
        edges = np.flatnonzero(np.diff(best, prepend=-1, append=-1))
        runs = np.column_stack([best[edges[:-1]], edges[:-1], edges[1:]])
        return np.asarray(runs[(runs[:, 0] != PAUSE) & (np.diff(edges) >= self.shortest_unit)])

    def posteriors(self, parts: Sequence[Sequence[Part]], scores: np.ndarray) -> list[float]:
        """For each word, the geometric mean of its units' probabilities, each at its best frame."""
        units = self.unit_scores(scores)
        units = units - np.logaddexp.reduce(units, axis=1, keepdims=True)
        return [float(np.exp(np.mean([units[a:b, n].max() for n, a, b in each]))) for each in parts]
