"""The edits between two sequences: their total, their kinds, and the alignment.

Several alignments may have the fewest errors. `kaldialign` picks the one that Kaldi does, but fills
a table with a cell for each pair of items. `rapidfuzz` takes over where that table is too large: it
needs linear memory, and finds the same total.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from itertools import zip_longest
from typing import NamedTuple

import kaldialign
from rapidfuzz.distance import Levenshtein

from pyspeech.errors import UserError

_short_distance = Levenshtein.distance
with suppress(ImportError):  # It has no wheel past Python 3.12, and is not installed there.
    _short_distance = import_module("editdistance").eval

MAX_LENGTH = 200_000
"""The product of the two sequences' lengths may be at most the square of this."""
_KALDI_COUNTS_LENGTH = 25_000  # About 4 seconds, in linear memory.
_SHORT_LENGTH = 5_000  # Kaldi's alignment holds the whole table: 100 MB.

Pair = tuple[str, str]
"""A reference word and a hypothesis word, with an empty string on a side that has none."""


class Edits(NamedTuple):
    """The length of one reference, and the edits that turn it into its hypothesis."""

    words: int
    insertions: int
    deletions: int
    substitutions: int

    @property
    def errors(self) -> int:
        return self.insertions + self.deletions + self.substitutions


def check_size(
    utterance: str, reference: Sequence[str], hypothesis: Sequence[str], unit: str
) -> None:
    """Refuse a pair that would take too long to compare."""
    if not _within(MAX_LENGTH, reference, hypothesis) and reference != hypothesis:
        raise UserError(
            f"{utterance} is too long to score: it has {len(reference):,} {unit} in the reference "
            f"and {len(hypothesis):,} in the hypothesis, and the limit is {MAX_LENGTH:,} by "
            f"{MAX_LENGTH:,}. Split it into shorter utterances"
        )


def count_errors(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """The total of insertions, deletions and substitutions, which is quicker to find than each."""
    short = _within(_SHORT_LENGTH, reference, hypothesis)
    return (_short_distance if short else Levenshtein.distance)(*_numbered(reference, hypothesis))


def count_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> Edits:
    if reference == hypothesis:
        return Edits(len(reference), 0, 0, 0)
    if _within(_KALDI_COUNTS_LENGTH, reference, hypothesis):
        counts = kaldialign.edit_distance(reference, hypothesis)
        return Edits(len(reference), counts["ins"], counts["del"], counts["sub"])
    kinds = Counter(edit.tag for edit in Levenshtein.editops(*_numbered(reference, hypothesis)))
    return Edits(len(reference), kinds["insert"], kinds["delete"], kinds["replace"])


def pair_up(reference: Sequence[str], hypothesis: Sequence[str]) -> list[Pair]:
    """An alignment with the fewest errors."""
    pairs: list[Pair] = []
    if _within(_SHORT_LENGTH, reference, hypothesis):
        pairs += kaldialign.align(reference, hypothesis, "")
        return pairs
    for block in Levenshtein.opcodes(*_numbered(reference, hypothesis)):
        said = reference[block.src_start : block.src_end]
        pairs += zip_longest(said, hypothesis[block.dest_start : block.dest_end], fillvalue="")
    return pairs


def _within(length: int, reference: Sequence[str], hypothesis: Sequence[str]) -> bool:
    return len(reference) * len(hypothesis) <= length**2


def _numbered(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[list[int], list[int]]:
    """`editdistance` and `rapidfuzz` compare hashes, which words can share but numbers cannot."""
    numbers: dict[str, int] = {}
    first = [numbers.setdefault(item, len(numbers)) for item in reference]
    return first, [numbers.setdefault(item, len(numbers)) for item in hypothesis]
