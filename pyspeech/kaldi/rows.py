"""Reading some rows of a binary matrix in an archive, without the rest of it."""

import os
import struct

import numpy as np
from numpy.typing import NDArray

from pyspeech.kaldi import compressed
from pyspeech.kaldi.specifiers import Location

_Types = dict[bytes, np.dtype[np.generic]]
_PLAIN: _Types = {b"\0BFM ": np.dtype("<f4"), b"\0BDM ": np.dtype("<f8")}
_EVENLY_SPACED: _Types = {b"\0BCM2 ": np.dtype("<u2"), b"\0BCM3 ": np.dtype("u1")}
_BY_COLUMN = b"\0BCM "
_PLAIN_HEADER, _COMPRESSED_HEADER = struct.Struct("<xixi"), struct.Struct("<ffii")
_LONGEST_HEADER = 6 + _COMPRESSED_HEADER.size
# A file system reads whole pages, so skipping less than one saves nothing.
_PAGE = 4096


class _Unexpected(Exception):
    """The entry is of another kind or size, or is cut short."""


def read_rows(location: str, rows: NDArray[np.int64] | None, height: int) -> np.ndarray | None:
    """Some rows in rising order, or all, of the matrix of `height` rows that an scp's value names.

    None unless that is a sound binary matrix at `FILE:OFFSET`. The caller then asks
    `read_matrix`, which takes every other form and explains every fault.
    """
    place = Location.parse(location)
    if place.offset is None or place.ranges is not None:
        return None
    if rows is not None and not 0 <= rows[0] <= rows[-1] < height:
        raise IndexError(f"rows {rows[0]} to {rows[-1]} are not among {height}")
    try:
        file = os.open(place.source, os.O_RDONLY)
        try:
            matrix = _read(file, place.offset, rows, height)
        finally:
            os.close(file)
    except (_Unexpected, struct.error, OSError, OverflowError):
        return None
    return matrix if np.isfinite(matrix).all() else None


def _read(file: int, offset: int, rows: NDArray[np.int64] | None, height: int) -> np.ndarray:
    header = os.pread(file, _LONGEST_HEADER, offset)
    tag = header[: header.find(b" ") + 1]
    if tag in _PLAIN:
        layout, dtype = _PLAIN_HEADER, _PLAIN[tag]
    elif tag in _EVENLY_SPACED or tag == _BY_COLUMN:
        layout, dtype = _COMPRESSED_HEADER, _EVENLY_SPACED.get(tag, np.dtype("u1"))
    else:
        raise _Unexpected
    *value_range, found_height, width = layout.unpack_from(header, len(tag))
    body, row_size = offset + len(tag) + layout.size, width * dtype.itemsize
    if found_height != height or not 0 < height * row_size <= os.fstat(file).st_size - body:
        raise _Unexpected
    first, count = (0, height) if rows is None else (int(rows[0]), int(rows[-1] - rows[0]) + 1)
    if tag == _BY_COLUMN:
        percentiles = _bytes(file, body, 8 * width)
        codes = _column_pieces(file, body + 8 * width, first, count, height, width)
        if rows is None:
            return compressed.from_percentiles(codes, percentiles, *value_range)
        wanted = rows if codes.shape[1] == height else rows - first
        return compressed.rows_from_percentiles(codes, wanted, percentiles, *value_range)
    values = _bytes(file, body + first * row_size, count * row_size).view(dtype).reshape(-1, width)
    if rows is not None and count > len(rows):
        values = values[rows - first]
    return values if tag in _PLAIN else compressed.from_range(values, *value_range)


def _column_pieces(
    file: int, start: int, first: int, count: int, height: int, width: int
) -> np.ndarray:
    """`count` bytes of each column from row `first`, or whole columns if they are little longer."""
    if height - count <= _PAGE:
        return _bytes(file, start, width * height).reshape(width, height)
    starts = range(start + first, start + first + width * height, height)
    return np.stack([_bytes(file, each, count) for each in starts])


def _bytes(file: int, start: int, size: int) -> NDArray[np.uint8]:
    data = np.empty(size, np.uint8)
    if os.preadv(file, [data.data], start) < size:
        raise _Unexpected
    return data
