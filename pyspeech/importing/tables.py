"""CSV and TSV, as spreadsheets, Common Voice and LJ Speech write them."""

import csv
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, NamedTuple

from pyspeech.errors import UserError
from pyspeech.importing import columns
from pyspeech.importing.audio_paths import AudioFinder
from pyspeech.importing.entries import Entry, LeftOut, is_audio
from pyspeech.importing.settings import ImportSettings
from pyspeech.storage import textfile

_DELIMITERS = "\t|;,"
# Tables with these are often written with no quoting, so that a quotation mark is just text.
_SELDOM_QUOTED = "\t|"
_LINES_ABOVE_HEADER = 30
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
# How a number is kept as text in a spreadsheet: ="007".
_TEXT_FORMULA = re.compile(r'="(.*)"')


class _Layout(NamedTuple):
    delimiter: str
    names: list[str]
    first_row: int
    """The index of the line on which the rows begin."""


def read_table(
    path: Path, text: str, settings: ImportSettings, left_out: LeftOut
) -> Iterator[Entry]:
    csv.field_size_limit(textfile.MAX_LINE_LENGTH)
    lines = text.split("\n")
    layout = _by_header(lines, settings) or _without_header(path, lines, settings)
    rows = _rows(path, lines, layout)
    return columns.read_rows(path, layout.names, rows, settings, left_out, layout.delimiter == ";")


def _by_header(lines: Sequence[str], settings: ImportSettings) -> _Layout | None:
    """The line and the delimiter that give the most known columns. Titles may come before it."""
    best, most = None, 0
    for index, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        for delimiter in _DELIMITERS:
            names = _cells(line, delimiter)
            if any(map(is_audio, names)):
                return best
            found = columns.find_columns(names, settings)
            named = [r for r in found if not (getattr(settings, f"{r}_column") or "").isdecimal()]
            if "audio" in found and len(named) > most:
                best, most = _Layout(delimiter, names, index + 1), len(named)
    return best


def _without_header(path: Path, lines: Sequence[str], settings: ImportSettings) -> _Layout:
    """A table whose first line is a row, or a header with none of the usual names."""
    index, line = next((index, line) for index, line in enumerate(lines) if line.strip())
    present = [each for each in _DELIMITERS if each in line]
    delimiter = max(present, key=lambda each: any(map(is_audio, _cells(line, each))), default=",")
    cells = _cells(line, delimiter)
    finder = AudioFinder(path.parent, settings.audio_dir)
    if not any(is_audio(cell) or finder.find(cell) for cell in cells):
        return _Layout(delimiter, cells, index + 1)
    names = [f"column {number}" for number in range(1, len(cells) + 1)]
    if settings.audio_column or settings.text_column:
        names[0] = names[0] if settings.audio_column else "audio"
    elif len(cells) <= 2 and not any(map(is_audio, cells[1:])):
        names = ["audio", "text"][: len(cells)]
    elif len(cells) == 3 and delimiter == "|" and _is_lj_speech(lines[index:]):
        names = ["audio", "written text", "text"]
    else:
        raise UserError(
            f"{path}, line {index + 1}: expected a header that names the columns; add one, or "
            "give their numbers, as in `--audio-column 1 --text-column 3`"
        )
    return _Layout(delimiter, names, index)


def _is_lj_speech(lines: Sequence[str]) -> bool:
    """Its text is given twice, as written and as spoken. Similar tables have a speaker there."""
    rows = [line.lower().split("|") for line in lines[:_LINES_ABOVE_HEADER]]
    likeness = [
        1 if re.search(r"\d", written) else SequenceMatcher(None, written, spoken).ratio()
        for _, written, spoken in (row for row in rows if len(row) == 3)
    ]
    return 2 * sum(likeness) > len(likeness)


def _cells(line: str, delimiter: str) -> list[str]:
    """One line's cells, without the empty ones at its end."""
    cells = [cell.strip() for cell in next(csv.reader([line], **_dialect(delimiter)), [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def _rows(path: Path, lines: Sequence[str], layout: _Layout) -> Iterator[columns.Row]:
    width = len(layout.names)
    for number, cells in _records(path, lines, layout):
        if any(map(str.strip, cells[width:])):
            raise UserError(
                f"{path}, line {number}: {len(cells)} cells, but {width} columns; put a text that "
                f"holds {layout.delimiter!r} in double quotes, or give every column a name"
            )
        if any(map(str.strip, cells)) and cells[:width] != layout.names:
            values = (_unwrapped(cell, _TEXT_FORMULA) if "=" in cell else cell for cell in cells)
            yield f"{path}, line {number}", dict(zip(layout.names, values, strict=False))


def _records(path: Path, lines: Sequence[str], layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number, and its cells."""
    delimiter, first = layout.delimiter, layout.first_row
    reader = csv.reader((line + "\n" for line in lines[first:]), strict=True, **_dialect(delimiter))
    records, number = [], first + 1
    try:
        for cells in reader:
            if reader.line_num + first > number and _holds_a_row(cells, layout):
                raise csv.Error
            records.append((number, cells))
            number = first + reader.line_num + 1
    except csv.Error:
        if delimiter not in _SELDOM_QUOTED:
            raise UserError(
                f"{path}, line {number}: a quoted cell does not end at its closing quote; put the "
                'whole cell in double quotes, and write each quote inside it as ""'
            ) from None
        return (
            (number, [_unwrapped(cell, _QUOTED) for cell in line.split(delimiter)])
            for number, line in enumerate(lines[first:], first + 1)
        )
    return iter(records)


def _holds_a_row(cells: Sequence[str], layout: _Layout) -> bool:
    """Whether a quote that was left open has taken in the next row, up to another quote."""
    if layout.delimiter in _SELDOM_QUOTED:
        return any(layout.delimiter in cell and "\n" in cell for cell in cells)
    pieces = [line.split(layout.delimiter) for cell in cells for line in cell.split("\n")[1:]]
    return any(is_audio(piece.strip()) for line in pieces for piece in line)


def _unwrapped(cell: str, wrapping: re.Pattern[str]) -> str:
    inside = wrapping.fullmatch(cell)
    return inside[1].replace('""', '"') if inside else cell
