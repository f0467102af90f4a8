"""Mel-cepstral distortion (Kubichek, 1993) between two utterances, aligned by time warping."""

import math
from dataclasses import dataclass

import numpy as np

ORDER = 13
"""Cepstra 1 to this are compared. The zeroth is loudness, and is left out."""


@dataclass(frozen=True)
class Distortion:
    """Decibels, summed over the pairs of frames on the warping path."""

    total: float
    pairs: int


def distortion(first: np.ndarray, second: np.ndarray, *, power: bool = True) -> Distortion:
    """Compare two `(frames, bins)` matrices of natural logs of mel power, or else of magnitude.

    A pair's distortion is the root mean square, over bins, of the difference in dB between the two
    smoothed spectra. That equals the usual (10 / ln 10) √(2 Σ Δc²), for ln |X(ω)| = Σ c_k cos kω.
    """
    from scipy import fft, spatial  # Slow to import.

    cepstra = (fft.dct(each, norm="ortho")[:, 1 : ORDER + 1] for each in (first, second))
    decibels = (10 if power else 20) / math.log(10) / math.sqrt(first.shape[1])
    return warp(decibels * spatial.distance.cdist(*cepstra))


def warp(costs: np.ndarray) -> Distortion:
    """The cheapest path between opposite corners, by steps down, to the right, or both."""
    best = np.full(np.add(costs.shape, 1), np.inf)
    best[0, 0] = 0
    for row, cost in enumerate(costs):
        entering = cost + np.minimum(best[row, :-1], best[row, 1:])
        # Running sums turn the steps to the right into one cumulative minimum.
        along = np.cumsum(cost)
        best[row + 1, 1:] = along + np.minimum.accumulate(entering - along)
    (row, column), pairs = costs.shape, 0
    while row and column:
        before = (row - 1, column - 1), (row - 1, column), (row, column - 1)
        (row, column), pairs = min(before, key=best.__getitem__), pairs + 1
    return Distortion(float(best[-1, -1]), pairs)
