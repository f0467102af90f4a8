"""Kaldi's text tables: a line for each key, and the rest of the line as its value."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from pyspeech import atomic, textfile
from pyspeech.errors import UserError

Value = TypeVar("Value")


def split_line(line: str) -> tuple[str, str]:
    """Split a line that is not blank into its key and its value, both as they are spelled."""
    fields = line.split(None, 1)
    return fields[0], fields[1].rstrip() if len(fields) == 2 else ""


def read_rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """Stream (line number, key, value). Values may be paths, so only keys are normalised."""
    for number, line in textfile.read_lines(path):
        key, value = split_line(line)
        yield number, textfile.composed(key), value


def read_parsed(path: Path, parse: Callable[[str], Value]) -> dict[str, Value]:
    """Read a table, sorted by key. `parse` refuses a value by raising ValueError."""
    table: dict[str, Value] = {}
    numbers: dict[str, int] = {}
    for number, key, value in read_rows(path):
        if key in table:
            raise UserError(
                f"{path}, lines {numbers[key]} and {number}: {key} is listed twice; remove one"
            )
        try:
            table[key] = parse(value)
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
        numbers[key] = number
    # Code points sort as their UTF-8 bytes do, which is Kaldi's order (LC_ALL=C).
    return {key: table[key] for key in sorted(table)}


def read_table(path: Path) -> dict[str, str]:
    """Read a table as key -> rest of the line, sorted by key."""
    return read_parsed(path, str)


def read_transcripts(path: Path) -> dict[str, list[str]]:
    """Read a table such as `text` as key -> words, sorted by key."""
    return read_parsed(path, textfile.words)


def format_table(path: Path, table: Mapping[str, object]) -> str:
    """Give the sorted text of the table for `path`, refusing what would not read back."""
    lines = []
    for key in sorted(table):
        value = str(table[key])
        if key.split() != [key]:
            raise UserError(f"{path}: the id {key!r} is empty or holds a space; rename it")
        if "\n" in value or "\r" in value:
            raise UserError(f"{path}: the value of {key}, {value!r}, holds a line break; remove it")
        lines.append(f"{key} {value}\n" if value else f"{key}\n")
    return "".join(lines)


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table, sorted by key, whole or not at all."""
    atomic.write_text(path, format_table(path, table))
