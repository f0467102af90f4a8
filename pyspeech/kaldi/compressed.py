"""Decoding the bytes of Kaldi's compressed matrices: CM, CM2 and CM3.

The arithmetic is in single precision, and in an order that gives the same bits as kaldiio.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

# In CM, a byte runs from 0 to 64 between a column's 0th and 25th percentiles, to 192 at its 75th,
# and to 255 at its 100th.
_PIECES = np.array([65, 128, 63])
_STEPS = np.r_[0:65, 1:129, 1:64].astype(np.float32)
_STEP_SIZES = np.repeat([1 / 64, 1 / 128, 1 / 63], _PIECES).astype(np.float32)


def from_range(codes: np.ndarray, low: float, span: float) -> NDArray[np.float32]:
    """Spread unsigned integers evenly over a range, as CM2 and CM3 store every value."""
    with np.errstate(all="ignore"):
        return np.asarray(low + codes.astype(np.float32) * span / float(256**codes.itemsize - 1))


def from_percentiles(
    codes: np.ndarray, percentiles: np.ndarray, low: float, span: float
) -> NDArray[np.float32]:
    """CM's (columns, rows) bytes, and its 8 bytes of header per column, to (rows, columns).

    A table of each column's 256 values is several times faster than a choice for each byte.
    """
    knots = from_range(percentiles.view("<u2").reshape(-1, 4), low, span)
    with np.errstate(all="ignore"):
        table = np.repeat(knots[:, 1:] - knots[:, :-1], _PIECES, axis=1)
        table *= _STEPS
        table *= _STEP_SIZES
        table += np.repeat(knots[:, :-1], _PIECES, axis=1)
    places = codes.T.astype(np.intp, order="C")
    places += np.arange(0, table.size, 256)
    return table.take(places, mode="wrap")  # All are in range, and "wrap" is the fastest mode.


def rows_from_percentiles(
    codes: np.ndarray, rows: NDArray[np.int64], percentiles: np.ndarray, low: float, span: float
) -> NDArray[np.float32]:
    """The same for some rows, by a loop that Numba compiles at its first use.

    That takes seconds, which only the many crops of a training run repay.
    """
    values = np.empty((len(rows), len(codes)), np.float32)
    knots = percentiles.view("<u2").reshape(-1, 4)
    _compiled_loop()(codes, rows.view(np.uint64), knots, np.float32(low), np.float32(span), values)
    return values


@cache
def _compiled_loop() -> Callable[..., None]:
    from numba import njit

    loop: Callable[..., None] = njit(_decode_rows)
    return loop


def _decode_rows(
    codes: np.ndarray,
    rows: np.ndarray,
    knots: np.ndarray,
    low: np.float32,
    span: np.float32,
    values: np.ndarray,
) -> None:
    table, levels = np.empty(256, np.float32), np.float32(65535)
    for column in range(len(codes)):
        first = 0
        for piece in range(3):
            bottom = low + np.float32(knots[column, piece]) * span / levels
            top = low + np.float32(knots[column, piece + 1]) * span / levels
            for code in range(first, first + _PIECES[piece]):
                table[code] = bottom + (top - bottom) * _STEPS[code] * _STEP_SIZES[code]
            first += _PIECES[piece]
        for place in range(len(rows)):
            values[place, column] = table[codes[column, rows[place]]]
