"""Kaldi's text tables: a line for each key, and the rest of the line as its value."""

from array import array
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from sys import intern
from typing import BinaryIO, TypeVar

from pyspeech.errors import UserError
from pyspeech.storage import atomic, textfile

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
    numbers = array("q")
    for number, key, value in read_rows(path):
        if key in table:
            first = numbers[list(table).index(key)]
            raise UserError(
                f"{path}, lines {first} and {number}: {key} is listed twice; remove one"
            )
        try:
            # A directory's tables have the same keys, which may be millions: hold them once.
            table[intern(key)] = parse(value)
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
        numbers.append(number)
    # Code points sort as their UTF-8 bytes do, which is Kaldi's order (LC_ALL=C).
    keys = sorted(table)
    return table if keys == list(table) else {key: table[key] for key in keys}


def read_table(path: Path) -> dict[str, str]:
    """Read a table as key -> rest of the line, sorted by key."""
    return read_parsed(path, str)


def read_transcripts(path: Path) -> dict[str, list[str]]:
    """Read a table such as `text` as key -> words, sorted by key."""
    return read_parsed(path, lambda value: list(map(intern, textfile.words(value))))


def read_lengths(path: Path) -> dict[str, int]:
    """Read a table such as `utt2num_frames` as key -> whole number, sorted by key."""
    return read_parsed(path, cache(int))


def format_lines(path: Path, table: Mapping[str, object]) -> Iterator[str]:
    """Give the sorted lines of the table for `path`, refusing what would not read back."""
    for key in sorted(table):
        value = str(table[key])
        if key.split() != [key]:
            raise UserError(f"{path}: the id {key!r} is empty or holds a space; rename it")
        if "\n" in value or "\r" in value:
            raise UserError(f"{path}: the value of {key}, {value!r}, holds a line break; remove it")
        yield f"{key} {value}\n" if value else f"{key}\n"


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table, sorted by key, whole or not at all."""
    with atomic.writing(path) as file:
        write_rows(file, path, table)


def write_rows(file: BinaryIO, path: Path, table: Mapping[str, object]) -> None:
    """Write a table into the open file that will become `path`."""
    file.writelines(line.encode(errors="surrogateescape") for line in format_lines(path, table))
    file.flush()
