"""Linear discriminant analysis, and its probabilistic form with two covariances (Ioffe, 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyspeech.scoring.verification import Floats

_EM_ITERATIONS = 10
_FLOOR = 1e-10


@dataclass(frozen=True)
class Scatter:
    """The per-speaker statistics from which LDA and PLDA are estimated."""

    means: Floats  # (speakers, size)
    counts: Floats  # (speakers, 1)
    within: Floats
    """(size, size): the sum of outer products of the vectors less their speaker's mean."""

    @classmethod
    def of(cls, vectors: Floats, speakers: Sequence[str]) -> "Scatter":
        _, owners, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        means = np.zeros((len(counts), vectors.shape[1]))
        np.add.at(means, owners, vectors / counts[owners, None])
        residuals = vectors - means[owners]
        return cls(means, counts[:, None].astype(float), residuals.T @ residuals)


def _diagonalise(between: Floats, within: Floats, shrinkage: float) -> tuple[Floats, Floats]:
    """Find columns that make `within` the identity, and `between` diagonal in descending order."""
    variances, axes = np.linalg.eigh(within)
    variances = (1 - shrinkage) * variances + shrinkage * variances.mean()
    whitening = axes / np.sqrt(np.maximum(variances, _FLOOR * np.trace(between + within) or 1))
    spreads, rotation = np.linalg.eigh(whitening.T @ between @ whitening)
    return whitening @ rotation[:, ::-1], np.maximum(spreads[::-1], 0)


def lda(scatter: Scatter, size: int, shrinkage: float) -> Floats:
    """A projection onto at most `size` axes, along which speakers differ most.

    `shrinkage` shrinks the within-speaker variances towards their mean.
    """
    counts, total = scatter.counts, scatter.counts.sum()
    centred = scatter.means - (counts * scatter.means).sum(axis=0) / total
    axes, _ = _diagonalise(
        centred.T @ (counts * centred) / total, scatter.within / total, shrinkage
    )
    return axes[:, : min(size, len(counts) - 1)]


@dataclass(frozen=True)
class Plda:
    """Along `axes`, the between-speaker variances are `spreads`, and the within-speaker ones 1."""

    mean: Floats
    axes: Floats
    spreads: Floats

    @classmethod
    def fit(cls, scatter: Scatter, shrinkage: float) -> "Plda":
        """Estimate both covariances by expectation-maximisation."""
        mean, counts = scatter.means.mean(axis=0), scatter.counts
        centred = scatter.means - mean
        between, within = centred.T @ centred / len(counts), scatter.within / counts.sum()
        for _ in range(_EM_ITERATIONS):
            axes, spreads = _diagonalise(between, within, 0.0)
            back, seen = np.linalg.inv(axes), centred @ axes
            # The posterior of each speaker's true mean.
            posterior_variances = spreads / (1 + counts * spreads)
            guesses = counts * posterior_variances * seen
            misses = seen - guesses
            of_speakers = guesses.T @ guesses + np.diag(posterior_variances.sum(axis=0))
            of_utterances = misses.T @ (counts * misses) + np.diag(
                (counts * posterior_variances).sum(axis=0)
            )
            between = back.T @ of_speakers @ back / len(counts)
            within = (back.T @ of_utterances @ back + scatter.within) / counts.sum()
        return cls(mean, *_diagonalise(between, within, shrinkage))

    def sides(self, vectors: Floats) -> tuple[Floats, Floats]:
        """Give a left and a right row for each vector, so that a trial's score is left · right.

        The score is the log-likelihood ratio of the same speaker against different speakers.
        """
        spreads, seen = self.spreads, (vectors - self.mean) @ self.axes
        cross = spreads / (2 * spreads + 1)
        constant = np.sum(np.log1p(spreads) - np.log1p(2 * spreads) / 2)
        own = (constant - seen**2 @ (cross * spreads / (spreads + 1))) / 2
        ones = np.ones_like(own)
        return np.column_stack([cross * seen, own, ones]), np.column_stack([seen, ones, own])
