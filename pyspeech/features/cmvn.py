"""Cepstral mean and variance normalisation, with statistics in Kaldi's layout."""

import numpy as np

from pyspeech.errors import UserError

# Far above Kaldi's 1e-20, which would blow up the rounding error of a constant feature.
VARIANCE_FLOOR = 1e-10


def statistics(matrix: np.ndarray) -> np.ndarray:
    """Accumulate `(frames, features)` into `(2, features + 1)`. Statistics may be added up.

    The first row holds the sums and then the frame count; the second, the sums of squares and 0.
    """
    values = matrix.astype(np.float64)
    sums = np.zeros((2, values.shape[1] + 1))
    sums[0, :-1], sums[0, -1] = values.sum(axis=0), len(values)
    sums[1, :-1] = np.square(values).sum(axis=0)
    return sums


def normalise(matrix: np.ndarray, statistics: np.ndarray, *, variance: bool) -> np.ndarray:
    """Give `(frames, features)` zero mean and, if asked, unit variance."""
    expected = (2, matrix.shape[1] + 1)
    if statistics.shape != expected:
        raise UserError(
            f"CMVN statistics of shape {statistics.shape} do not fit {matrix.shape[1]} features, "
            f"which need {expected}; compute cmvn.scp again from these features"
        )
    count = statistics[0, -1]
    if count < 1:
        raise UserError(f"CMVN statistics cover {count:g} frames; compute cmvn.scp again")
    mean, mean_square = statistics[:, :-1].astype(np.float64) / count
    result: np.ndarray = np.subtract(matrix, mean, dtype=np.float32)
    if variance:
        result /= np.sqrt(np.maximum(mean_square - mean**2, VARIANCE_FLOOR)).astype(np.float32)
    return result
