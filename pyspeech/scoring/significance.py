"""Confidence intervals and significance tests, for metrics that are a ratio of two sums."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.aliases import former_fields
from pyspeech.storage.records import Format

_FORMAT = Format("tallies", 1)
_METRIC_KEY = "figure"
"""The key under which the file holds `Tallies.metric`."""
_RESAMPLINGS = 10_000

Parts = Sequence[Sequence[float]]
"""Each unit's numerator and denominator, such as an utterance's 100 × errors and its words."""


@former_fields(figure="metric")
@dataclass(frozen=True)
class Tallies:
    """A metric's numerator and denominator for each unit of a set, such as an utterance."""

    metric: str
    unit: str
    parts: Mapping[str, Sequence[float]]
    basis: str = ""
    """A fingerprint of the test, such as its references. Compared systems must share it."""

    def write(self, path: Path) -> None:
        fields = asdict(self)
        _FORMAT.write(path, {_METRIC_KEY: fields.pop("metric"), **fields})

    @classmethod
    def read(cls, path: Path) -> "Tallies":
        stored = _FORMAT.read(path).items()
        fields = {"metric" if key == _METRIC_KEY else key: value for key, value in stored}
        return _FORMAT.build(cls, fields, path)

    @property
    def value(self) -> float:
        return float(_ratio(np.sum(list(self.parts.values()), axis=0)))

    def interval(self) -> tuple[float, float]:
        return interval(list(self.parts.values()))

    def p_value(self, other: "Tallies") -> float:
        """The p-value of the difference from another system that was scored on the same units.

        By approximate randomisation (Noreen, 1989): each unit's two results are swapped at random.
        """
        rows = np.array([[*self.parts[key], *other.parts[key]] for key in self.parts], float)
        totals = rows.sum(axis=0).reshape(2, 2)
        kinds, counts = np.unique(rows[:, 2:] - rows[:, :2], axis=0, return_counts=True)
        random = np.random.default_rng(0)
        moved = np.array([random.binomial(counts, 0.5) @ kinds for _ in range(_RESAMPLINGS)])
        gaps = np.abs(_ratio(totals[0] + moved) - _ratio(totals[1] - moved))
        observed = abs(_ratio(totals[0]) - _ratio(totals[1]))
        return float(1 + np.count_nonzero(gaps >= observed - 1e-9)) / (1 + _RESAMPLINGS)


def interval(parts: Parts) -> tuple[float, float]:
    """The ratio's 95% confidence interval, by a seeded percentile bootstrap over the units."""
    # Units with equal parts are interchangeable, so sampling a count for each distinct value is the
    # same bootstrap, at a cost that does not grow with the set.
    kinds, counts = np.unique(np.array(parts, float), axis=0, return_counts=True)
    random, shares = np.random.default_rng(0), counts / len(parts)
    sums = np.array([random.multinomial(len(parts), shares) @ kinds for _ in range(_RESAMPLINGS)])
    low, high = np.percentile(_ratio(sums), [2.5, 97.5])
    return float(low), float(high)


def _ratio(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """(..., 2) to (...). A denominator of 0 counts as 1."""
    return sums[..., 0] / np.where(sums[..., 1] == 0, 1, sums[..., 1])
