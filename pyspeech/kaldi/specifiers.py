"""Parsing Kaldi's rspecifiers and wspecifiers, and the locations and ranges in scp files."""

import logging
import re
from dataclasses import dataclass

import numpy as np

from pyspeech.errors import UserError, suggest

log = logging.getLogger(__name__)

_READ_KINDS = {"ark", "scp", "htk"}
# All but `p` are hints that change nothing for a reader that goes through once, in order.
_READ_OPTIONS = {"b", "t", "o", "no", "s", "ns", "cs", "ncs", "p", "np", "bg"}
_WRITE_OPTIONS = {"b", "t", "f", "nf", "p"}
# Numbers are bounded, since Python refuses to convert thousands of digits.
_LOCATION = re.compile(r"(.*?)(?::([0-9]{1,100}))?(?:\[([^\[\]]*)\])?", re.DOTALL)
# Frame counts worked out from segment times may pass a matrix's end by this many rows.
_ROW_OVERSHOOT = 3


@dataclass(frozen=True)
class ReadSpecifier:
    """An rspecifier such as `scp,p:feats.scp` or `ark:gunzip -c ali.gz |`."""

    kind: str
    source: str
    permissive: bool

    @classmethod
    def parse(cls, text: str) -> "ReadSpecifier":
        words, source = _split(text, _READ_KINDS, _READ_OPTIONS)
        kinds = [word for word in words if word in _READ_KINDS]
        if len(kinds) != 1:
            raise UserError(f"{text}: expected one of ark:FILE, scp:FILE and htk:FILE")
        return cls(kinds[0], source, _last(words, "p", "np") == "p")


@dataclass(frozen=True)
class WriteSpecifier:
    """A wspecifier such as `ark,t:-` or `ark,scp:feats.ark,feats.scp`."""

    ark: str
    scp: str | None
    text: bool

    @classmethod
    def parse(cls, text: str) -> "WriteSpecifier":
        words, target = _split(text, {"ark", "scp"}, _WRITE_OPTIONS)
        kinds = [word for word in words if word in ("ark", "scp")]
        as_text = _last(words, "t", "b") == "t"
        if kinds == ["ark"]:
            return cls(target, None, as_text)
        ark, _, scp = (part.strip() for part in target.partition(","))
        if kinds != ["ark", "scp"] or not ark or not scp:
            raise UserError(f"{text}: expected ark:FILE or ark,scp:ARK,SCP")
        return cls(ark, scp, as_text)


def _split(text: str, kinds: set[str], options: set[str]) -> tuple[list[str], str]:
    prefix, _, name = text.partition(":")
    if not name.strip():
        raise UserError(f"{text}: expected a specifier, such as ark:FILE")
    words = [word.strip() for word in prefix.split(",")]
    for word in words:
        if word not in kinds | options:
            raise UserError(f"{text}: unknown option '{word}'; {suggest(word, kinds | options)}")
    return words, name.strip()


def _last(words: list[str], *rivals: str) -> str | None:
    return next((word for word in reversed(words) if word in rivals), None)


@dataclass(frozen=True)
class Location:
    """A value of an scp file: `FILE`, `FILE:OFFSET` or `COMMAND |`, then perhaps `[RANGES]`."""

    source: str
    offset: int | None
    ranges: str | None

    @classmethod
    def parse(cls, text: str) -> "Location":
        source, _, offset = text.rpartition(":")
        # The usual form, without a search.
        if source and len(offset) < 20 and offset.isascii() and offset.isdigit():
            return cls(source.lstrip(), int(offset), None)
        match = _LOCATION.fullmatch(text.strip())
        assert match
        source, offset, ranges = match.groups()
        return cls(source, int(offset) if offset else None, ranges)

    def select(self, array: np.ndarray) -> np.ndarray:
        """Apply `[FIRST:LAST]` or `[FIRST:LAST,FIRST:LAST]`, whose ends are included."""
        if self.ranges is None:
            return array
        parts = self.ranges.split(",")
        spans = [re.fullmatch(r"([0-9]{1,100}):([0-9]{1,100})|:", part) for part in parts]
        if len(parts) > array.ndim or not all(spans):
            raise UserError("expected a range such as [0:9], or for a matrix [0:9,0:12] or [:,0:3]")
        slices = []
        for span, size, overshoot in zip(spans, array.shape, (_ROW_OVERSHOOT, 0), strict=False):
            first, last = map(int, span.groups()) if span and span[1] else (0, size - 1)
            if first > last or first >= size or last >= size + overshoot:
                shape = " x ".join(map(str, array.shape))
                raise UserError(f"the range [{self.ranges}] does not fit the {shape} values found")
            if last >= size:
                log.warning(f"{self.source}: the range [{self.ranges}] is clipped to {size} rows")
            slices.append(slice(first, last + 1))
        return array[tuple(slices)].copy()
