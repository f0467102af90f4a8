"""ARPA files, read into arrays and written from them, many lines at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice, pairwise, repeat
from math import nan
from pathlib import Path

import numpy as np
from xopen import xopen

from pyspeech.errors import UserError
from pyspeech.storage import atomic, textfile

START = "<s>"
END = "</s>"
# What ARPA files write for the logarithm of zero.
NEVER = -99.0
DATA_LINE = "\\data\\"

MAX_ORDER = 64
MAX_NGRAMS = 200_000_000
MAX_PROSE_LINES = 1000
"""How far `is_arpa` looks for the start of a model."""

_COUNT = re.compile(r"ngram (\d{1,18}) ?= ?(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,18})-grams:")
_BLOCK = 1 << 12


@dataclass(frozen=True, eq=False)
class Section:
    """N-grams of one order, with logarithms to base 10."""

    ngrams: np.ndarray  # (count, order) word ids
    probabilities: np.ndarray  # (count,)
    backoffs: np.ndarray  # (count,)


def is_arpa(path: Path) -> bool:
    """Tell an ARPA file, even a faulty one, from plain text. A binary file is refused."""
    lines = islice(textfile.read_lines(path), MAX_PROSE_LINES)
    headings = (line.strip() for _, line in lines)
    return any(heading == DATA_LINE or _SECTION.fullmatch(heading) for heading in headings)


def read(path: Path) -> tuple[list[str], list[Section]]:
    """Give the word of each id, and a section for each order from 1 up.

    Prose around the model is skipped. As in Kaldi, only spaces and tabs end a field: a no-break
    space is part of its word. START is a 1-gram, even if the file omits it.
    """
    try:
        return _Reader(path).read()
    except textfile.BinaryFile as error:
        raise UserError(
            f"{error}; give the language model in ARPA format, not compiled as G.fst or "
            "G.carpa is, and compressed only with gzip"
        ) from None


def write(
    path: Path, words: Sequence[str], sizes: Sequence[int], sections: Iterable[Section]
) -> None:
    """Write sections in rising order, any number for each. A name that ends in .gz is gzipped."""
    spellings = np.array(words, object)
    counts = "".join(f"ngram {order}={size}\n" for order, size in enumerate(sizes, 1))
    with (
        atomic.writing(path) as file,
        xopen(file, "wb", format="gz", threads=0)
        if path.suffix == ".gz"
        else nullcontext(file) as stream,
    ):
        stream.write(f"{DATA_LINE}\n{counts}".encode())
        order = 0
        for section in sections:
            if section.ngrams.shape[1] > order:
                order += 1
                stream.write(f"\n\\{order}-grams:\n".encode())
            stream.write(_formatted(section, spellings).encode())
        stream.write(b"\n\\end\\\n")


def _formatted(section: Section, spellings: np.ndarray) -> str:
    count, order = section.ngrams.shape
    fields = np.empty((count, order + 2), object)
    fields[:, 0], fields[:, -1] = section.probabilities, section.backoffs
    fields[:, 1:-1] = spellings[section.ngrams]
    shown = np.ones(fields.shape, bool)
    shown[:, -1] = section.backoffs != 0
    start = "%.6f\t" + " ".join(["%s"] * order)
    templates = np.array([f"{start}\n", f"{start}\t%.6f\n"], object)[shown[:, -1].astype(int)]
    return "".join(templates.tolist()) % tuple(fields[shown].tolist())


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._ids: dict[str, int] = {}
        self._unigrams: set[str] = set()
        self._declared: dict[int, tuple[int, int]] = {}  # The line and the count of each order.
        self._parts: dict[int, list[tuple[np.ndarray, ...]]] = defaultdict(list)

    def read(self) -> tuple[list[str], list[Section]]:
        for order, numbers, lines in self._blocks():
            self._parts[order].append(self._parse(order, np.array(numbers), lines))
        for order, (number, size) in self._declared.items():
            found = sum(len(part[0]) for part in self._parts.get(order, ()))
            # As in Kaldi, fewer will do: people remove words and leave the header as it was.
            if found > size:
                raise self._fault(
                    number,
                    f"{size} {order}-grams are declared, but {found} follow; correct the count",
                )
        if END not in self._ids:
            raise UserError(f"{self._path}: {END} is not among the 1-grams, so no sentence can end")
        if START not in self._unigrams:
            self._parts[1].append(self._parse(1, np.zeros(1, int), [f"{NEVER} {START}"]))
        return list(self._ids), [self._joined(order) for order in range(1, max(self._parts) + 1)]

    def _blocks(self) -> Iterator[tuple[int, list[int], list[str]]]:
        """Give the lines of n-grams, some thousands at a time, with their order and numbers."""
        source = textfile.read_lines(self._path)
        if not any(line.strip() == DATA_LINE for _, line in source):
            raise UserError(
                f"{self._path}: no line holds {DATA_LINE}; give a language model in ARPA format"
            )
        order = 0
        numbers: list[int] = []
        lines: list[str] = []
        for number, line in source:
            heading = line.strip() if "\\" in line else ""
            section = _SECTION.fullmatch(heading) if heading else None
            is_heading = section or heading == "\\end\\"
            if lines and (is_heading or len(lines) == _BLOCK):
                yield order, numbers, lines
                numbers, lines = [], []
            if section:
                order = int(section[1])
                if order not in self._declared:
                    raise self._fault(number, f"{DATA_LINE} has no line 'ngram {order}=COUNT'")
            elif is_heading:
                return
            elif order:
                numbers.append(number)
                lines.append(line)
            elif count := _COUNT.fullmatch(" ".join(line.split())):
                self._declare(number, int(count[1]), int(count[2]))
        raise UserError(
            f"{self._path}: the language model has no \\end\\ line, so it was cut short"
        )

    def _declare(self, number: int, order: int, size: int) -> None:
        self._declared[order] = number, size
        if order > MAX_ORDER:
            raise self._fault(number, f"the order is above the limit of {MAX_ORDER}")
        if sum(size for _, size in self._declared.values()) > MAX_NGRAMS:
            raise self._fault(
                number,
                f"more n-grams are declared than the limit of {MAX_NGRAMS:,}; "
                "prune the model with the toolkit that made it",
            )

    def _parse(self, order: int, numbers: np.ndarray, lines: list[str]) -> tuple[np.ndarray, ...]:
        """Give the lines' numbers, n-grams, probabilities and back-off weights."""

        def refuse(faulty: np.ndarray, fault: str) -> None:
            if faulty.any():
                row = faulty.argmax()
                fields = textfile.fields(lines[row])
                raise self._fault(numbers[row], f"{fault.format(*fields)}: {_shown(fields)}")

        malformed = f"expected a log probability, a {order}-gram and perhaps a back-off weight"
        fields = np.array(textfile.fields(" \n ".join([*lines, ""])), object)
        ends = np.flatnonzero(fields == "\n")
        starts = np.append(0, ends[:-1] + 1)
        weighted = ends - starts == order + 2
        refuse(~weighted & (ends - starts != order + 1), malformed)
        probabilities, backoffs = _logarithms(fields[starts]), np.zeros(len(lines), np.float32)
        backoffs[weighted] = _logarithms(fields[ends[weighted] - 1])
        refuse(~np.isfinite(probabilities + backoffs), malformed)
        # Some toolkits round a probability of one to a little more.
        refuse(probabilities > 1e-3, "a log probability cannot be positive")
        words = fields[starts[:, None] + np.arange(1, order + 1)].ravel().tolist()
        if order == 1:
            for number, word in zip(numbers, words, strict=True):
                if word in self._unigrams:
                    raise self._repeat(number, [word])
                self._unigrams.add(word)
                self._ids.setdefault(word, len(self._ids))
        else:
            self._ids.setdefault(START, len(self._ids))
        ids = np.fromiter(map(self._ids.get, words, repeat(-1)), np.int32).reshape(-1, order)
        refuse(ids[:, -1] < 0, f"{{{order}}} is not among the 1-grams")
        return numbers, ids, probabilities, backoffs

    def _joined(self, order: int) -> Section:
        if order not in self._parts:
            return Section(np.zeros((0, order), np.int32), *np.zeros((2, 0), np.float32))
        numbers, *columns = map(np.concatenate, zip(*self._parts.pop(order), strict=True))
        # No sentence reaches a history with a word that is not among the 1-grams.
        if not (reachable := (columns[0] >= 0).all(axis=1)).all():
            numbers, columns = numbers[reachable], [column[reachable] for column in columns]
        if (row := _first_repeat(columns[0])) is not None:
            words = list(self._ids)
            raise self._repeat(numbers[row], [words[word] for word in columns[0][row]])
        return Section(*columns)

    def _repeat(self, number: int, ngram: list[str]) -> UserError:
        return self._fault(number, f"this n-gram is listed twice: {_shown(ngram)}")

    def _fault(self, number: int, fault: str) -> UserError:
        return UserError(f"{self._path}, line {number}: {fault}")


def _logarithms(fields: np.ndarray) -> np.ndarray:
    """What is no number becomes NaN, and what is less than NEVER becomes that."""
    try:
        values = fields.astype(float)
    except ValueError:
        values = np.array([_number(field) for field in fields])
    with np.errstate(over="ignore"):
        return np.asarray(np.maximum(values, NEVER), np.float32)


def _number(field: str) -> float:
    try:
        return float(field)
    except ValueError:
        return nan


def _first_repeat(ngrams: np.ndarray) -> int | None:
    """Find the first row that equals an earlier one. Hashes sort far faster than rows do."""
    hashes = np.zeros(len(ngrams), np.uint64)
    for column in ngrams.T:
        hashes = (hashes ^ hashes >> 29 ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    ordered = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    rows = sorted((ngrams[row].tolist(), int(row)) for row in suspects)
    return min((row for (one, _), (other, row) in pairwise(rows) if one == other), default=None)


def _shown(fields: list[str]) -> str:
    """The start of a line for a message, with the spaces that end no field spelled out."""
    line = " ".join(fields)[:200]
    return re.sub(r"[^\S ]", lambda space: f"<U+{ord(space[0]):04X}>", line)
