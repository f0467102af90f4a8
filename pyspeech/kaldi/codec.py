"""One matrix or vector in Kaldi's binary or text form.

kaldiio unpickles some entries and misreads others, so it is used only to compress matrices.

Errors say what was found; callers add the key and the place.
"""

import io
import math
import re
import struct

import numpy as np
from kaldiio import matio

from pyspeech.errors import UserError
from pyspeech.kaldi import compressed, streams

BINARY = b"\0B"
COMPRESSION_METHODS = range(1, 8)
MAX_TEXT_LINE, MAX_TEXT_ENTRY = 64 << 20, 512 << 20

_PLAIN = {b"FM": ("<f4", 2), b"DM": ("<f8", 2), b"FV": ("<f4", 1), b"DV": ("<f8", 1)}
# The bytes that each compressed form takes per column and per value.
_COMPRESSED = {b"CM": (8, 1), b"CM2": (0, 2), b"CM3": (0, 1)}
_FIXED_RANGES = {4: (-32768, 32767), 6: (0, 255), 7: (0, 1)}
# Kaldi writes each integer behind its size in bytes.
_SIZED_INT = np.dtype([("size", "u1"), ("value", "<i4")])
_TEN_DIGITS = re.compile(rb"[1-9](?:\.?\d){9}")


def describe(array: np.ndarray) -> str:
    """Name an array's kind and shape for a message."""
    if array.ndim == 2:
        return f"a {array.shape[0]} x {array.shape[1]} matrix"
    return f"a vector of {array.size} {'floats' if array.dtype.kind == 'f' else 'integers'}"


def check_finite(array: np.ndarray) -> None:
    """Refuse NaN and infinity, saying where the first one is."""
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        first = np.argwhere(~finite)[0]
        place = "row {}, column {}" if array.ndim == 2 else "index {}"
        raise UserError(f"found {array[tuple(first)]} at {place.format(*first)}")


def read(stream: io.BufferedReader) -> tuple[np.ndarray, bool]:
    """Read the object at a stream's position, and tell whether it was binary."""
    first = stream.peek(1)[:1]
    if not first:
        raise UserError("found the end of the data; it was cut short")
    if first != BINARY[:1]:
        return _read_text(stream), False
    if (marker := stream.read(2)) != BINARY:
        raise _unknown(marker + stream.read(10))
    if stream.peek(1)[:1] == b"\4":
        return _read_integers(stream), True
    tag = stream.read(3)
    if tag in _COMPRESSED:
        tag += stream.read(1)
    kind = tag.removesuffix(b" ")
    if kind == tag or kind not in _PLAIN.keys() | _COMPRESSED.keys():
        raise _unknown(marker + tag + stream.read(7))
    if kind in _COMPRESSED:
        return _read_compressed(stream, kind), True
    dtype, dimensions = _PLAIN[kind]
    shape = _read_shape(stream, dimensions)
    return _take(stream, math.prod(shape), np.dtype(dtype), shape).reshape(shape), True


def _unknown(start: bytes) -> UserError:
    if start.startswith(b"PKL"):
        return UserError("found a pickled object, which is never loaded because it can run code")
    return UserError(f"found {start[:12]!r}, which begins no Kaldi matrix or vector")


def _unpack(stream: io.BufferedReader, layout: str) -> tuple[bytes, tuple[int, ...]]:
    header = stream.read(struct.calcsize(layout))
    try:
        return header, struct.unpack(layout, header)
    except struct.error:
        raise UserError("the data ends inside a header; it was cut short") from None


def _read_shape(stream: io.BufferedReader, dimensions: int) -> tuple[int, ...]:
    header, fields = _unpack(stream, "<" + "bi" * dimensions)
    if set(fields[::2]) != {4}:
        raise UserError(f"found the damaged header {header!r}")
    return fields[1::2]


def _take(
    stream: io.BufferedReader, count: int, dtype: np.dtype, shape: tuple[int, ...]
) -> np.ndarray:
    """Read the `count` items of an object, unless its header's `shape` cannot be true."""

    def refusal(reason: str) -> UserError:
        return UserError(f"the header claims {' x '.join(map(str, shape))} values, {reason}")

    if min(shape) <= 0 and any(shape):
        raise refusal("which is impossible; the data is damaged")
    size = count * dtype.itemsize
    if (found := streams.bytes_left(stream)) is None:
        if size > streams.MAX_BYTES:
            raise refusal(streams.OVER_LIMIT)
        found = size
    if found >= size:
        try:
            data = np.empty(size, np.uint8)
        except MemoryError:
            raise refusal(
                f"{size} bytes, which do not fit in memory; the data is damaged or too large"
            ) from None
        found = stream.readinto(data.data)
        if found == size:
            return data.view(dtype)
    raise refusal(f"{size} bytes, but only {found} follow; the data is cut short or damaged")


def _read_integers(stream: io.BufferedReader) -> np.ndarray:
    shape = _read_shape(stream, 1)
    items = _take(stream, shape[0], _SIZED_INT, shape)
    if items["size"].tobytes().strip(b"\4"):
        raise UserError("found a damaged vector of integers")
    # Posteriors begin just as integers do, but go on where the next key should be.
    if stream.peek(1)[:1] == b"\4":
        raise UserError("found posteriors or nested lists, not a matrix or vector")
    return items["value"].astype(np.int32)


def _read_compressed(stream: io.BufferedReader, kind: bytes) -> np.ndarray:
    header, (rows, columns) = _unpack(stream, "<8xii")
    low, span = struct.unpack_from("<ff", header)
    per_column, per_value = _COMPRESSED[kind]
    size = columns * (per_column + rows * per_value)
    body = _take(stream, size, np.dtype(np.uint8), (rows, columns))
    if not size:
        # Kaldi writes an empty matrix with four more zero bytes than its header has.
        if stream.peek(1)[:1] == b"\0":
            stream.read(4)
        return np.empty((0, 0), np.float32)
    if per_column:
        percentiles, codes = body[: per_column * columns], body[per_column * columns :]
        return compressed.from_percentiles(codes.reshape(columns, rows), percentiles, low, span)
    return compressed.from_range(body.view(f"<u{per_value}").reshape(rows, columns), low, span)


def _read_text(stream: io.BufferedReader) -> np.ndarray:
    """Read `1 2 3` as integers, `[ 1 2 3 ]` as floats, and `[` with lines of rows as a matrix."""
    first = _read_line(stream)
    if not first.lstrip().startswith(b"["):
        if not re.fullmatch(rb"[-+\d\s]*", first):
            raise _unknown(first)
        return _numbers(first.split(), np.int32)
    is_one_line = b"]" in first
    whole = first if is_one_line else _read_to_bracket(first, stream)
    text, _, rest = whole.lstrip()[1:].partition(b"]")
    if rest.strip():
        raise UserError(f"found {rest.strip()[:12]!r} after ']'; posteriors are not supported")
    rows = [row for line in text.replace(b";", b"\n").splitlines() if (row := line.split())]
    if len(widths := sorted({len(row) for row in rows})) > 1:
        raise UserError(f"found rows of {widths[0]} and of {widths[-1]} values in one matrix")
    values = _numbers([word for row in rows for word in row], np.float64)
    # Text has no type, so keep double precision just where single would lose some of it.
    if not _TEN_DIGITS.search(text) and not (np.abs(values) > 2**24).any():
        values = values.astype(np.float32)
    if not rows:
        return values.reshape(0, 0)
    return values if is_one_line and len(rows) == 1 else values.reshape(len(rows), -1)


def _read_line(stream: io.BufferedReader) -> bytes:
    if len(line := stream.readline(MAX_TEXT_LINE + 1)) > MAX_TEXT_LINE:
        raise UserError(
            f"found a line over the limit of {MAX_TEXT_LINE >> 20} MiB; "
            "if this is an archive, write it in binary"
        )
    return line


def _read_to_bracket(first: bytes, stream: io.BufferedReader) -> bytes:
    """Read on from a matrix's first line to the end of the line that closes it."""
    text = bytearray(first)
    while len(text) <= MAX_TEXT_ENTRY:
        part, bracket, _ = stream.peek(1).partition(b"]")
        if not (part or bracket) or b"[" in part:
            raise UserError("found a '[' that is never closed; the data was cut short")
        text += stream.read(len(part))
        if bracket:
            return bytes(text) + _read_line(stream)
    raise UserError(
        f"found a text matrix over the limit of {MAX_TEXT_ENTRY >> 20} MiB; "
        "write the archive in binary"
    )


def _numbers(words: list[bytes], dtype: type[np.generic]) -> np.ndarray:
    try:
        return np.array(list(map(int if dtype is np.int32 else float, words)), dtype)
    except (ValueError, OverflowError) as error:
        raise UserError(f"found a bad number ({str(error)[:80]})") from None


def encode(array: np.ndarray, *, text: bool = False, compression: int | None = None) -> bytes:
    """Give an array's bytes in an archive. Compression applies to matrices alone."""
    array = _storable(array)
    if text:
        return _encode_text(array).encode()
    if compression and array.ndim == 2 and array.size:
        if compression in _FIXED_RANGES:
            # Kaldi clamps values outside a method's range, where kaldiio would wrap them round.
            array = array.clip(*_FIXED_RANGES[compression])
        stream = io.BytesIO()
        with np.errstate(all="ignore"):
            matio.write_array(stream, array.astype(np.float32), compression_method=compression)
        return stream.getvalue()
    shape = b"".join(struct.pack("<bi", 4, size) for size in array.shape)
    if array.dtype.kind == "i":
        items = np.empty(len(array), _SIZED_INT)
        items["size"], items["value"] = 4, array
        return BINARY + shape + items.tobytes()
    tag = (b"F" if array.itemsize == 4 else b"D") + (b"M " if array.ndim == 2 else b"V ")
    return BINARY + tag + shape + array.tobytes()


def _storable(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iu" and array.ndim == 1:
        narrow = array.astype("<i4", copy=False)
        if narrow is not array and (narrow != array).any():
            raise UserError("found integers that do not fit in 32 bits")
        return narrow
    if array.dtype.kind != "f" or array.ndim not in (1, 2):
        raise UserError(f"Kaldi has no form for {array.dtype} values of shape {array.shape}")
    check_finite(array)
    if not array.size:
        array = array.reshape((0,) * array.ndim)
    return array.astype("<f8" if array.itemsize > 4 else "<f4", copy=False)


def _encode_text(array: np.ndarray) -> str:
    def line(values: np.ndarray) -> str:
        if array.itemsize == 8:
            return "".join(f"{value:.17g} " for value in values.tolist())
        return "".join(f"{word} " for word in values.astype(str).tolist())

    if array.dtype.kind == "i":
        return line(array) + "\n"
    if array.ndim == 1 or not array.size:
        return f" [ {line(array.ravel())}]\n"
    return " [" + "".join(f"\n  {line(row)}" for row in array) + "]\n"
