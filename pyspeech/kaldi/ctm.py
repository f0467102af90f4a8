"""CTM files: a line `key channel start duration word [confidence]` for each timed word."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.kaldi.tables import read_parsed
from pyspeech.storage import atomic, textfile

FILE_AND_CHANNEL = "reco2file_and_channel"
_COMMENT = ";;"

Track = tuple[str, str]
"""The first two columns of a CTM line: the file, or another key, and the channel."""


@dataclass(frozen=True, slots=True)
class TimedWord:
    """A word or an event, with its times in seconds."""

    word: str
    start: float
    end: float
    confidence: float | None = None


def read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    """Read key -> words in order of time, sorted by key. The channel is passed over."""
    table: dict[str, list[TimedWord]] = {}
    for number, line in textfile.read_lines(path):
        *times, word = textfile.composed(line).split(None, 4)
        fields = times + textfile.fields(word)  # A word may hold a no-break space.
        if fields[0].startswith(_COMMENT):
            continue
        try:
            table.setdefault(fields[0], []).append(_parse(fields))
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
    return {key: sorted(table[key], key=lambda word: word.start) for key in sorted(table)}


def read_file_and_channel(folder: Path) -> dict[str, Track]:
    """The tracks that a data directory's `reco2file_and_channel`, if any, gives its recordings."""

    def parse(value: str) -> Track:
        match textfile.words(value):
            case [file, channel]:
                return file, channel
            case fields:
                raise ValueError(
                    f"expected `recording file channel`, found {len(fields) + 1} columns"
                )

    path = folder / FILE_AND_CHANNEL
    return read_parsed(path, parse) if path.exists() else {}


def track_of(key: str, channel: int | None = None) -> Track:
    """CTM counts channels from 1, and pyspeech from 0."""
    return key, str((channel or 0) + 1)


def format_ctm(tracks: Iterable[tuple[Track, Iterable[TimedWord]]]) -> str:
    """Give lines to the millisecond, by file, channel and time, which is the order sclite needs."""
    rows = [(track, word) for track, words in tracks for word in words]
    lines = []
    for (file, channel), word in sorted(rows, key=lambda row: (row[0], row[1].start)):
        # Rounding both ends, and not the duration, keeps neighbours from overlapping.
        start, end = round(word.start, 3), round(word.end, 3)
        confidence = "" if word.confidence is None else f" {word.confidence:.2f}"
        lines.append(f"{file} {channel} {start:.3f} {end - start:.3f} {word.word}{confidence}\n")
    return "".join(lines)


def write_ctm(path: Path, table: Mapping[str, Sequence[TimedWord]]) -> None:
    """Write a sorted CTM file, whole or not at all. A key without words leaves no line."""
    atomic.write_text(path, format_ctm((track_of(key), words) for key, words in table.items()))


def _parse(fields: Sequence[str]) -> TimedWord:
    if len(fields) not in (5, 6):
        raise ValueError(
            f"expected `key channel start duration word [confidence]`, found {len(fields)} columns"
        )
    start, duration = _number(fields[2], "a start", 0), _number(fields[3], "a duration", 0)
    confidence = _number(fields[5], "a confidence", -math.inf) if len(fields) == 6 else None
    return TimedWord(fields[4], start, round(start + duration, 6), confidence)


def _number(text: str, meaning: str, least: float) -> float:
    try:
        if math.isfinite(number := float(text)) and number >= least:
            return number
    except ValueError:
        pass
    raise ValueError(f"expected {meaning} such as 0.25, found {text!r}")
