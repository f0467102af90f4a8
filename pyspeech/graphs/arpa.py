"""Back-off n-gram models, and their ARPA files."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from sys import intern
from typing import Self

from pyspeech.errors import UserError
from pyspeech.storage import atomic, textfile

START = "<s>"
END = "</s>"
# What ARPA files write for the logarithm of zero.
NEVER = -99.0

Ngram = tuple[str, ...]

_COUNT = re.compile(r"ngram (\d{1,18}) ?= ?(\d{1,18})")
_SECTION = re.compile(r"\\(\d{1,18})-grams:")


@dataclass(frozen=True)
class Model:
    """Probabilities of n-grams and back-off weights of histories, as logarithms to base 10."""

    probabilities: dict[Ngram, float]
    backoffs: dict[Ngram, float]

    @cached_property
    def order(self) -> int:
        return max(map(len, self.probabilities))

    @property
    def words(self) -> set[str]:
        return {ngram[0] for ngram in self.probabilities if len(ngram) == 1} - {START, END}

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read an ARPA file, plain or gzipped, skipping any prose around the model.

        As in Kaldi, only spaces and tabs end a field: a no-break space is part of its word.
        """
        try:
            return cls._parse(path)
        except textfile.BinaryFile as error:
            raise UserError(
                f"{error}; give the language model in ARPA format, not compiled as G.fst or "
                "G.carpa is, and compressed only with gzip"
            ) from None

    @classmethod
    def _parse(cls, path: Path) -> Self:
        model = cls({}, {})
        declared: dict[int, tuple[int, int]] = {}
        order = 0
        lines = textfile.read_lines(path)
        if not any(line.strip() == "\\data\\" for _, line in lines):
            raise UserError(f"{path}: no line holds \\data\\; give a language model in ARPA format")
        for number, line in lines:
            heading = line.strip()
            if heading == "\\end\\":
                model._check(path, declared)
                return model
            if section := _SECTION.fullmatch(heading):
                order = int(section[1])
                if order not in declared:
                    raise UserError(
                        f"{path}, line {number}: \\data\\ has no line 'ngram {order}=COUNT'"
                    )
            elif order:
                fields = textfile.fields(line)
                try:
                    model._add(fields, order)
                except ValueError as error:
                    raise UserError(f"{path}, line {number}: {error}: {_shown(fields)}") from None
            elif count := _COUNT.fullmatch(" ".join(line.split())):
                declared[int(count[1])] = number, int(count[2])
        raise UserError(f"{path}: the language model has no \\end\\ line, so it was cut short")

    def write(self, path: Path) -> None:
        sizes = Counter(map(len, self.probabilities))
        lines = ["\\data\\", *(f"ngram {order}={sizes[order]}" for order in sorted(sizes))]
        for order in sorted(sizes):
            lines.append(f"\n\\{order}-grams:")
            for ngram in sorted(ngram for ngram in self.probabilities if len(ngram) == order):
                backoff = f"\t{self.backoffs[ngram]:.6f}" if ngram in self.backoffs else ""
                lines.append(f"{self.probabilities[ngram]:.6f}\t{' '.join(ngram)}{backoff}")
        atomic.write_text(path, "\n".join(lines) + "\n\n\\end\\\n")

    def _add(self, fields: list[str], order: int) -> None:
        try:
            probability, *backoff = map(float, (fields[0], *fields[order + 1 :]))
            valid = len(fields) > order and len(backoff) < 2 and sum(backoff, probability) < inf
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(
                f"expected a log probability, a {order}-gram and perhaps a back-off weight"
            )
        # Some toolkits round a probability of one to a little more.
        if probability > 1e-3:
            raise ValueError("a log probability cannot be positive")
        ngram = tuple(map(intern, fields[1 : order + 1]))
        if ngram in self.probabilities:
            raise ValueError("this n-gram is listed twice")
        if order > 1 and ngram[-1:] not in self.probabilities:
            raise ValueError(f"{ngram[-1]} is not among the 1-grams")
        self.probabilities[ngram] = probability
        if any(backoff):
            self.backoffs[ngram] = backoff[0]

    def _check(self, path: Path, declared: dict[int, tuple[int, int]]) -> None:
        sizes = Counter(map(len, self.probabilities))
        for order, (number, size) in declared.items():
            # As in Kaldi, fewer will do: people remove words and leave the header as it was.
            if sizes[order] > size:
                raise UserError(
                    f"{path}, line {number}: {size} {order}-grams are declared, but {sizes[order]} "
                    "follow; correct the count"
                )
        if (END,) not in self.probabilities:
            raise UserError(f"{path}: {END} is not among the 1-grams, so no sentence can end")


def _shown(fields: list[str]) -> str:
    """The start of a line for a message, with the spaces that end no field spelled out."""
    line = " ".join(fields)[:200]
    return re.sub(r"[^\S ]", lambda space: f"<U+{ord(space[0]):04X}>", line)
