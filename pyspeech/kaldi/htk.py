"""HTK's feature files, script files and master label files (MLF)."""

import io
import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.kaldi import streams
from pyspeech.storage import textfile

HEADER_SIZE = 12
MLF_HEADER = "#!MLF!#"

# Parts of the header's parameter kind.
_BASE_KIND, _COMPRESSED, _CHECKSUM = 0o77, 0o2000, 0o10000
_INTEGER_KINDS = {0: "a waveform", 5: "integer reflection coefficients", 10: "discrete symbols"}
# HTK counts time in units of 100 ns, and a frame is 10 ms.
_FRAME = 100_000
_LONGEST = 24 * 3600 * 100 * _FRAME
_SCP_LINE = re.compile(r"(?:([^=]+)=)?(.+?)(?:\[([0-9]+),([0-9]+)\])?")
_TIME = re.compile(r"[0-9]{1,100}")


def read_features(stream: io.BufferedReader) -> np.ndarray:
    """Read a feature file, compressed or not and of either byte order, as a float32 matrix."""
    if len(header := stream.read(HEADER_SIZE)) < HEADER_SIZE:
        raise UserError(f"found {header!r}, which is neither a Kaldi nor an HTK matrix")
    # Only the size of the data tells the byte order. These are the sizes that each would explain.
    orders: dict[int, str] = {}
    for order in "<>":
        rows, _, width, kind = struct.unpack(order + "iihH", header)
        if rows >= 0 and width > 0:
            orders |= {rows * width + extra: order for extra in (0, 2 if kind & _CHECKSUM else 0)}
    data, size = bytearray(), streams.bytes_left(stream)
    if size is None or size in orders:
        plausible = [claim for claim in orders if claim <= streams.MAX_BYTES or claim == size]
        for chunk in streams.chunks(stream, max(plausible, default=0) + 1):
            data += chunk
        size = None if stream.peek(1) else len(data)
    if size is None or size not in orders:
        found = "a different number of" if size is None else size
        raise UserError(
            f"found no Kaldi matrix, and as an HTK file it claims {rows} frames of {width} bytes "
            f"where {found} bytes follow; it is cut short or of another kind"
        )
    order = orders[size]
    rows, _, width, kind = struct.unpack(order + "iihH", header)
    if kind & _BASE_KIND in _INTEGER_KINDS:
        raise UserError(f"found an HTK file of {_INTEGER_KINDS[kind & _BASE_KIND]}, not features")
    body = memoryview(data)[: rows * width]
    if kind & _COMPRESSED and rows >= 4 and width % 2 == 0:
        # Four of the rows hold a scale and a bias for each column, as floats.
        scale, bias = np.frombuffer(body[: 4 * width], order + "f4").reshape(2, -1)
        shorts = np.frombuffer(body[4 * width :], order + "i2").reshape(-1, width // 2)
        with np.errstate(all="ignore"):
            return np.asarray((shorts + bias) / scale, np.float32)
    if not kind & _COMPRESSED and width % 4 == 0:
        return np.frombuffer(body, order + "f4").reshape(-1, width // 4).astype(np.float32)
    raise UserError(f"found a damaged HTK header: {rows} frames of {width} bytes")


def read_scp(path: Path) -> Iterator[tuple[int, str, str]]:
    """Stream `PATH` or `NAME=PATH[FIRST,LAST]` lines as (line number, key, feats.scp value)."""
    for number, line in textfile.read_lines(path):
        match = _SCP_LINE.fullmatch(line.strip())
        assert match
        name, file, first, last = match.groups()
        file = file.strip('"')
        yield number, _key(name or file), f"{file}[{first}:{last}]" if first else file


def _key(name: str) -> str:
    """Take an utterance's id from a file's name, without its folder and extension."""
    base = re.split(r"[/\\]", name.strip('"'))[-1]
    return textfile.composed(re.sub(r"\.[A-Za-z]\w*$", "", base))


@dataclass(frozen=True)
class Label:
    """A line of an MLF, with its times in units of 100 ns."""

    line: int
    name: str
    start: int | None = None
    end: int | None = None


def is_mlf(path: Path) -> bool:
    """Tell whether a file, which may be binary or gzipped, is a master label file."""
    with streams.reading(path) as stream:
        # Without its zero bytes, UTF-16 shows the header too.
        return MLF_HEADER.encode() in stream.read(64).replace(b"\0", b"")


def read_mlf(path: Path) -> Iterator[tuple[str, list[Label]]]:
    """Stream each utterance's labels. Of alternative transcriptions, the first is taken."""
    if not is_mlf(path):
        raise UserError(f"{path}: expected an HTK master label file, which begins {MLF_HEADER}")
    lines = ((number, line.strip()) for number, line in textfile.read_lines(path))
    seen: dict[str, int] = {}
    for first, pattern in lines:
        if pattern == MLF_HEADER:
            continue
        if not re.fullmatch(r'"[^"]+"', pattern):
            raise UserError(f'{path}, line {first}: expected a name such as "*/utterance.lab"')
        key = _key(pattern)
        if seen.setdefault(key, first) != first:
            raise UserError(f"{path}, lines {seen[key]} and {first}: {key} is listed twice")
        labels = []
        for number, line in lines:
            if line == "." or re.fullmatch(r'".*\.(lab|rec)"', line):
                break
            labels.append(_label(number, line))
        else:
            line = ""
        if line != ".":
            raise UserError(f"{path}, line {first}: the labels of {key} do not end in a line '.'")
        names = [label.name for label in labels]
        yield key, labels[: names.index("///")] if "///" in names else labels


def _label(number: int, line: str) -> Label:
    """Parse `[START [END]] NAME ...`. A number that nothing follows is a name."""
    fields = line.split()
    times: list[int] = []
    while len(times) < 2 and len(fields) > 1 and _TIME.fullmatch(fields[0]):
        times.append(int(fields.pop(0)))
    return Label(number, _unescaped(fields[0]), *times)


def _unescaped(name: str) -> str:
    """Undo HTK's quotes and backslashes. It writes each byte beyond ASCII in octal."""
    if len(name) > 2 and name[0] == name[-1] == '"':
        name = name[1:-1]
    data = re.sub(
        rb"\\([0-3][0-7]{2})|\\(.)",
        lambda match: match[2] or bytes([int(match[1], 8)]),
        name.encode(),
    )
    return textfile.composed(data.decode(errors="backslashreplace"))


def read_transcripts(path: Path) -> dict[str, list[str]]:
    """Read an MLF of words as utterance -> words."""
    return {key: [label.name for label in labels] for key, labels in read_mlf(path)}


def read_frame_labels(
    path: Path, states: Mapping[str, int] | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Stream a label per 10 ms frame. Without `states`, names must be integers."""
    for key, labels in read_mlf(path):
        ids, ends = [], [0]
        for label in labels:
            where = f"{path}, line {label.line}"
            if label.start is None or label.end is None:
                raise UserError(f"{where}: expected START END LABEL, with times in 100 ns")
            start, end = ((time + _FRAME // 2) // _FRAME for time in (label.start, label.end))
            if start != ends[-1] or end < start or label.end > _LONGEST:
                raise UserError(
                    f"{where}: {key} has a label from frame {start} to {end}; expected one that "
                    f"goes on from frame {ends[-1]}, within a day"
                )
            ids.append(_state_id(label.name, states, where))
            ends.append(end)
        yield key, np.repeat(np.array(ids, np.int32), np.diff(ends))


def _state_id(name: str, states: Mapping[str, int] | None, where: str) -> int:
    if states is not None and name in states:
        return states[name]
    if re.fullmatch(r"[0-9]{1,9}", name):
        return int(name)
    raise UserError(
        f"{where}: the label {name} is neither a number nor in a state list; "
        "list the states, one a line, in states.list beside this file"
    )


def read_states(path: Path) -> dict[str, int]:
    """Number the names in a state list, one a line, from 0."""
    states: dict[str, int] = {}
    for number, line in textfile.read_lines(path):
        name, *rest = line.split()
        name = _unescaped(name)
        if rest or name in states:
            raise UserError(f"{path}, line {number}: expected one new state name on each line")
        states[name] = len(states)
    return states
