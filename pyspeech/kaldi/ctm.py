"""CTM files: a line `key channel start duration word [confidence]` for each timed word."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyspeech import atomic, textfile
from pyspeech.errors import UserError

_COMMENT = ";;"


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
        fields = textfile.words(line)
        if fields[0].startswith(_COMMENT):
            continue
        try:
            table.setdefault(fields[0], []).append(_parse(fields))
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
    return {key: sorted(table[key], key=lambda word: word.start) for key in sorted(table)}


def format_ctm(key: str, words: Iterable[TimedWord], channel: int = 0) -> str:
    """Give one key's lines, to the millisecond. CTM counts channels from 1, and pyspeech from 0."""
    lines = []
    for word in words:
        # Rounding both ends, and not the duration, keeps neighbours from overlapping.
        start, end = round(word.start, 3), round(word.end, 3)
        confidence = "" if word.confidence is None else f" {word.confidence:.2f}"
        lines.append(f"{key} {channel + 1} {start:.3f} {end - start:.3f} {word.word}{confidence}\n")
    return "".join(lines)


def write_ctm(path: Path, table: Mapping[str, Sequence[TimedWord]]) -> None:
    """Write a CTM file, sorted by key, whole or not at all. A key without words leaves no line."""
    atomic.write_text(path, "".join(format_ctm(key, table[key]) for key in sorted(table)))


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
