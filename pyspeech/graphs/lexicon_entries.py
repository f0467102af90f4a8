"""The lines of a lexicon's file: which fields are the word, its probabilities and its phones.

A line alone may not tell, since a numeral can be a phone and a headword can hold a space. The
lexicon's other lines decide, and where they do not, the line is refused.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Self

from pyspeech.errors import UserError, some
from pyspeech.storage import textfile

log = logging.getLogger(__name__)

# The line's number, its word, its phones and their probability.
Entry = tuple[int, str, tuple[str, ...], float]
# The line's number, its word, and the fields after that.
_Row = tuple[int, str, tuple[str, ...]]

_COMMENT = re.compile(r"\s#.*", re.DOTALL)
_COMMENT_STARTS = (";;;", "##")
_CSV_HEAD = re.compile(r'"[^"]+"|\D[^,;]*[,;]\S')
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_LONE_VARIANT = re.compile(r"\(\d+\)")
# A whole number may be a phone's name, but one with a point, a sign or an exponent is not.
_FRACTION = re.compile(r"[-+]?(\d*[.,]\d+(e[-+]?\d+)?|\d+\.|\d+e[-+]\d+)|-\d+", re.IGNORECASE)
# Kaldi's lexiconp_silprob.txt and the Montreal Forced Aligner give the pronunciation's probability,
# that of silence after it, and two corrections for what comes before it.
_SILENCE_COLUMNS = 4


def read_entries(path: Path) -> list[Entry]:
    """Give each line's number, word, phones and probability."""
    lines = list(_lines(path))
    if len(lines) > 1 and all(_CSV_HEAD.match(line.head) for line in lines):
        raise UserError(
            f"{path}: its lines begin like {lines[0].head[:40]}, as in a spreadsheet's CSV; "
            "save it with tabs between the columns, and no quotation marks"
        )
    return _split_probabilities(path, _split_headwords(path, lines))


def read_plain_entries(path: Path) -> list[Entry]:
    """Take each line's first field as its word, and the rest as phones, less leading weights."""
    rows = [(line.number, [*line.head.split(), *line.rest]) for line in _lines(path)]
    seconds = {row[1] for _, row in rows if len(row) > 1}
    weighted = seconds == {"1"} or any(map(_is_fraction, seconds))

    def is_weight(field: str) -> bool:
        return weighted and (field == "1" or _is_fraction(field))

    return [
        (number, _VARIANT.sub("", word), tuple(dropwhile(is_weight, fields)), 1.0)
        for number, (word, *fields) in rows
    ]


def is_headword(word: str) -> bool:
    """Tell whether a line that begins with this word is read as an entry for it."""
    is_comment = word == "#" or word.startswith(_COMMENT_STARTS)
    return not (is_comment or _VARIANT.search(word) or _CSV_HEAD.match(word))


@lru_cache(maxsize=4096)
def _is_fraction(field: str) -> bool:
    return bool(_FRACTION.fullmatch(field))


def _is_number(field: str) -> bool:
    return field.isdecimal() or _is_fraction(field)


# Headwords


@dataclass(slots=True)
class _Line:
    number: int
    head: str
    """What precedes the first tab, or without a tab the first plain space."""
    rest: list[str]
    tabbed: bool

    @property
    def doubtful(self) -> list[str]:
        """What follows a space within the head: more of the headword, or the first phones."""
        return self.head.split()[1:]


def _lines(path: Path) -> Iterator[_Line]:
    for number, raw in textfile.read_lines(path):
        line = textfile.composed(raw).strip()
        first = line.split(None, 1)[0]
        # CMUdict has words such as #HASH-MARK and ;SEMI-COLON.
        if first == "#" or first.startswith(_COMMENT_STARTS):
            continue
        line = _COMMENT.sub("", line).rstrip() if "#" in line else line
        head, separator, rest = line.partition("\t" if "\t" in line else " ")
        if not separator:
            head, rest = first, line.removeprefix(first)
        yield _Line(number, head.rstrip(), rest.split(), separator == "\t")


def _are_probabilities(fields: Sequence[str]) -> bool:
    """Tell `read 0.6` from a headword such as `web 2.0`."""
    first = fields[0].replace(",", ".")
    return _is_number(first) and float(first) <= 1 and any(map(_is_fraction, fields))


def _split_headwords(path: Path, lines: Sequence[_Line]) -> list[_Row]:
    phones = {field for line in lines for field in line.rest}

    def may_be_phones(line: _Line) -> bool:
        return all(field in phones or field == "1" for field in line.doubtful)

    doubtful = [line for line in lines if line.doubtful]
    all_tabbed = all(line.tabbed for line in lines)
    # Some lexicons put an ideographic space after every word, or tabs between their phones.
    usual = len(doubtful) == len(lines) if all_tabbed else 2 * len(doubtful) > len(lines)
    habit = usual and any(map(may_be_phones, doubtful))
    entries, phrases = [], []
    for line in lines:
        word, *more = line.head.split()
        # Among lines with plain spaces, a tab between the phones of `she SH IY` is only a slip.
        slip = line.tabbed and not all_tabbed and word.islower() and " ".join(more).isupper()
        if more and not (
            habit or slip or _are_probabilities(more) or _LONE_VARIANT.fullmatch(more[0])
        ):
            if may_be_phones(line) and not all_tabbed:
                raise UserError(
                    f"{path}, line {line.number}: in {line.head!r}, {' '.join(more)} may be part "
                    "of the word or of its pronunciation; put a tab after the word on every line, "
                    "or use plain spaces on this one"
                )
            word, more = line.head, []
        fields = more + line.rest
        if fields and fields[0][0] == "(" and _LONE_VARIANT.fullmatch(fields[0]):
            del fields[0]
        if " " in word:
            phrases.append(f"{word} (line {line.number})")
        else:
            word = _VARIANT.sub("", word) if word.endswith(")") else word
            entries.append((line.number, word, tuple(fields)))
    if phrases:
        log.warning(
            "%s: left out headwords with a space, which no word of a transcript or language model "
            "can match: %s. Join their parts, as with _",
            path,
            some(phrases),
        )
    return entries


# Probabilities


@dataclass(frozen=True)
class _Numbers:
    """How a lexicon uses numbers."""

    phones: set[str]
    """The numerals that stand where no probability could."""
    weighted: bool
    """Whether some line has what can only be a probability."""
    everywhere: bool
    """Whether every line begins with what may be one."""
    silence: bool
    """Whether some line has the probabilities of silence too."""

    @classmethod
    def of(cls, rows: Sequence[tuple[str, ...]]) -> Self:
        phones: set[str] = set()
        widest = 0
        for fields in rows:
            leading, sure = _leading_numbers(fields)
            widest = max(widest, sure)
            if leading == len(fields) and fields != ("1",):
                phones.update(fields[sure:])
            phones.update(filter(str.isdecimal, fields[leading:]))
            if leading and not sure and fields[0] not in ("0", "1"):
                phones.add(fields[0])
        everywhere = all(fields[0] == "1" or _is_fraction(fields[0]) for fields in rows if fields)
        return cls(phones, widest > 0, everywhere, widest > 1)

    def probabilities(self, fields: tuple[str, ...]) -> int:
        """Count the probabilities with which a line's fields begin, or raise ValueError."""
        leading, sure = _leading_numbers(fields)
        if not leading:
            return 0
        if not sure and not self.everywhere:
            if fields[0] not in ("0", "1") or (self.phones and not self.weighted):
                return 0
            if fields[0] in self.phones:
                raise ValueError(
                    f"{fields[0]} may be a probability or a phone, as the lexicon has both; "
                    "give every line a probability, such as 1.0"
                )
        count = max(sure, 1)
        if min(leading, len(fields) - 1) >= _SILENCE_COLUMNS and (self.silence or not self.phones):
            count = max(count, _SILENCE_COLUMNS)
        while not self.phones and fields[count : count + 1] == ("1",):
            count += 1
        return count


def _leading_numbers(fields: tuple[str, ...]) -> tuple[int, int]:
    """Count the numbers that come first, and those up to the last that cannot be a phone."""
    if not fields or not _is_number(fields[0]):
        return 0, 0
    numbers = list(takewhile(_is_number, fields))
    places = (place for place, field in enumerate(numbers, 1) if _is_fraction(field))
    return len(numbers), max(places, default=0)


def _split_probabilities(path: Path, entries: list[_Row]) -> list[Entry]:
    rows = [fields for _, _, fields in entries]
    if not any(map(_is_number, set().union(*rows))):
        return [(*entry, 1.0) for entry in entries]
    numbers = _Numbers.of(rows)
    if numbers.phones and all(map(_has_only_a_count, rows)):
        raise UserError(
            f"{path}: on every line a whole number follows the word ({some(sorted(numbers.phones))}"
            "), which may be a count or a phone; remove the counts, or if they are phones, put a "
            "probability of 1.0 before them"
        )
    kept = []
    for number, word, fields in entries:
        try:
            phones = fields[numbers.probabilities(fields) :]
            if stray := next(filter(_is_fraction, phones), None):
                raise ValueError(
                    f"the number {stray} is among the phones of {word}; probabilities belong "
                    "between the word and its phones"
                )
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}") from None
        weighted = len(phones) < len(fields)
        kept.append((number, word, phones, float(fields[0].replace(",", ".")) if weighted else 1.0))
    return kept


def _has_only_a_count(fields: tuple[str, ...]) -> bool:
    return len(fields) > 1 and fields[0].isdecimal() and not any(map(_is_number, fields[1:]))
