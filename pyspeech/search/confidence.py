"""Word confidences: evidence from a lattice, and a logistic model of it that is fitted on dev."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from pyspeech.search.lattice import Lattice
    from pyspeech.search.second_pass import Weights

FEATURES = ("posterior", "rescored_posterior", "neighbours", "rivals", "duration", "graph_cost")
"""The columns of `evidence`. Posteriors are log odds, and rivals and duration logarithms."""

_SUREST = 1e-3
# Posteriors are flattened by this factor on all costs, or the best path would have nearly all.
_FLATTENING = 0.7
# Ridge on standardised features, which keeps a small dev set from giving certainty.
_RIDGE = 1.0
_NEWTON_STEPS = 25


def evidence(
    path: np.ndarray, first: tuple["Lattice", "Weights"], last: tuple["Lattice", "Weights"]
) -> np.ndarray:
    """(words, features) for a path through the last pass's lattice."""
    spoken = path[path["word"] > 0]
    spans = _spans(last[0], spoken)
    posterior, rivals = _at_words(spoken["word"], spans, *first)
    rescored = posterior if last[0] is first[0] else _at_words(spoken["word"], spans, *last)[0]
    padded = np.concatenate([rescored[:1], rescored, rescored[-1:]])
    neighbours, duration = (padded[:-2] + padded[2:]) / 2, np.log(spans[:, 1] - spans[:, 0])
    return np.stack([posterior, rescored, neighbours, rivals, duration, spoken["graph"]], axis=1)


def _spans(lattice: "Lattice", arcs: np.ndarray) -> np.ndarray:
    """An arc counts as lasting at least one frame."""
    spans = lattice.spans(arcs)
    spans[:, 1] = np.maximum(spans[:, 1], spans[:, 0] + 1)
    return spans


def _at_words(
    words: np.ndarray, spans: np.ndarray, lattice: "Lattice", weights: "Weights"
) -> tuple[np.ndarray, np.ndarray]:
    """Each word's posterior in a lattice, and the number of words that overlap it there.

    A word's posterior at a frame sums all arcs with that word there, and its posterior is the
    highest of its frames' (Wessel, Schlüter, Macherey and Ney, 2001).
    """
    labels, posteriors = lattice.arcs["word"], lattice.posteriors(weights, _FLATTENING)
    starts, ends = _spans(lattice, lattice.arcs).T.copy()
    highest, rivals = [], []
    for word, (start, end) in zip(words, spans, strict=True):
        near, frames = np.flatnonzero((starts < end) & (ends > start)), np.arange(start, end)
        same = near[labels[near] == word]
        covers = (starts[same, None] <= frames) & (frames < ends[same, None])
        highest.append((posteriors[same] @ covers).max())
        rivals.append(len(np.unique(labels[near])))
    sure = np.clip(highest, _SUREST, 1 - _SUREST)
    return np.log(sure / (1 - sure)), np.log(rivals)


@dataclass(frozen=True)
class Calibration:
    """The log odds that a word is right are linear in its evidence."""

    coefficients: dict[str, float]
    intercept: float

    @classmethod
    def fit(cls, evidence: np.ndarray, right: np.ndarray) -> Self:
        """Ridge logistic regression by Newton's method, for (words, features) and (words,)."""
        mean, spread = evidence.mean(axis=0), evidence.std(axis=0) + _SUREST
        inputs = np.column_stack([(evidence - mean) / spread, np.ones(len(evidence))])
        weights = np.zeros(inputs.shape[1])
        for _ in range(_NEWTON_STEPS):
            predicted = _logistic(inputs @ weights)
            gradient = inputs.T @ (predicted - right) + _RIDGE * weights
            hessian = (inputs.T * predicted * (1 - predicted)) @ inputs
            weights -= np.linalg.solve(hessian + _RIDGE * np.eye(len(weights)), gradient)
        coefficients = weights[:-1] / spread
        named = dict(zip(FEATURES, coefficients.tolist(), strict=True))
        return cls(named, float(weights[-1] - coefficients @ mean))

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """The probability that each word is right."""
        return _logistic(evidence @ [self.coefficients[name] for name in FEATURES] + self.intercept)


def _logistic(log_odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)))
