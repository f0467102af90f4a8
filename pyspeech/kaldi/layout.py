"""The tables of a data directory: their names, what their keys stand for, and their values."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Literal, Self

from pyspeech.errors import UserError, some
from pyspeech.storage import textfile

Kind = Literal["utterance", "speaker", "recording"]

_TABLE_NAME = re.compile(
    r"utt2spk|text|segments|(wav|feats|cmvn|vad)\.scp|(?!utt2spk|spk2utt)(utt|spk|reco)2\w+"
)
_SPEED_PREFIX = re.compile(r"^sp\d\.\d+-")


def unperturbed(name: str) -> str:
    """The utterance or speaker of which `sp0.9-NAME` is a copy at another speed."""
    return _SPEED_PREFIX.sub("", name)


def is_perturbed(name: str) -> bool:
    return name != unperturbed(name)


class NoDuration(ValueError):
    """A value that is well formed, but leaves its utterance or recording without any audio."""


@dataclass(frozen=True, slots=True)
class Segment:
    """A stretch of a recording, in seconds. With no end, it runs to the recording's end."""

    recording: str
    start: float
    end: float | None = None
    channel: int | None = None

    @classmethod
    def parse(cls, value: str) -> Self:
        """Read `recording start end [channel]`, where an end of -1 is the recording's end."""
        fields = textfile.words(value)
        start, end, channel = segment_bounds(fields)
        return cls(fields[0], start, end, channel)

    def __str__(self) -> str:
        end = -1 if self.end is None else self.end
        channel = "" if self.channel is None else f" {self.channel}"
        return f"{self.recording} {self.start} {end}{channel}"


def table_names(folder: Path) -> list[str]:
    """Name the tables in a folder, but for spk2utt, which only repeats utt2spk."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such data directory")
    return sorted(path.name for path in folder.iterdir() if _TABLE_NAME.fullmatch(path.name))


def key_kind(name: str) -> Kind:
    """Tell what a table's keys stand for. Without segments, each utterance is a recording."""
    if name == "cmvn.scp" or name.startswith("spk2"):
        return "speaker"
    if name == "wav.scp" or name.startswith("reco2"):
        return "recording"
    return "utterance"


def value_parser(name: str) -> Callable[[str], str]:
    """Give the function that tidies a value of a table, or refuses it with ValueError."""
    return _PARSERS.get(name, _location if name.endswith(".scp") else str)


def expected_keys(
    utt2spk: Mapping[str, str], recordings: Collection[str] | None
) -> dict[Kind, Collection[str]]:
    """Give the keys that each kind of table must hold, from the recordings of any segments."""
    return {
        "utterance": utt2spk,
        "speaker": set(utt2spk.values()),
        "recording": utt2spk if recordings is None else recordings,
    }


def disagreement(
    name: str, keys: Collection[str], expected: Collection[str], segmented: bool
) -> str | None:
    """Describe how a table's keys differ from the expected ones, if they do."""
    if list(keys) == list(expected):  # the usual case, and much quicker than looking each key up
        return None
    kind = key_kind(name)
    source = "segments" if kind == "recording" and segmented else "utt2spk"
    parts = []
    if missing := [key for key in expected if key not in keys]:
        parts.append(
            f"lacks {len(missing)} of the {len(expected)} {kind}s in {source} ({examples(missing)})"
        )
    if len(keys) + len(missing) > len(expected):
        extra = [key for key in keys if key not in expected]
        parts.append(f"has {len(extra)} not in {source} ({examples(extra)})")
    return ", and ".join(parts) or None


def examples(ids: Iterable[str]) -> str:
    """List a few ids, spelling out invisible characters that would make two look the same."""
    return some((name if name.isprintable() else ascii(name) for name in sorted(ids)), 3)


def speaker_table(utt2spk: Mapping[str, str]) -> dict[str, list[str]]:
    """Invert utt2spk, with speakers and their utterances sorted."""
    spk2utt: dict[str, list[str]] = {speaker: [] for speaker in sorted(set(utt2spk.values()))}
    for utterance in sorted(utt2spk):
        spk2utt[utt2spk[utterance]].append(utterance)
    return spk2utt


def segment_bounds(fields: list[str]) -> tuple[float, float | None, int | None]:
    """Check the fields after a segment's id, and give its start, end and channel."""
    if len(fields) not in (3, 4):
        raise ValueError(
            f"expected `utterance recording start end [channel]`, found {len(fields) + 1} columns"
        )
    start, end = _number(fields[1]), _number(fields[2])
    if start < 0:
        raise ValueError(f"expected a start of 0 or later, found {fields[1]}")
    if end <= start and end != -1:
        raise NoDuration(f"expected an end after the start, found {fields[1]} to {fields[2]}")
    if len(fields) == 4 and not fields[3].isdecimal():
        raise ValueError(f"expected a channel number from 0, found {fields[3]!r}")
    return start, None if end == -1 else end, int(fields[3]) if len(fields) == 4 else None


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"expected a number such as 1.25, found {text!r}")
    return number


def _segment(value: str) -> str:
    fields = textfile.words(value)
    segment_bounds(fields)
    return " ".join(fields)


def _speaker(value: str) -> str:
    fields = textfile.words(value)
    if len(fields) != 1:
        raise ValueError(f"expected 2 columns, `utterance speaker`, found {len(fields) + 1}")
    return intern(fields[0])


def _transcript(value: str) -> str:
    return " ".join(textfile.words(value))


def _location(value: str) -> str:
    if not value:
        raise ValueError("expected a path or a command after the id")
    return value


def _duration(value: str) -> str:
    if _number(value) <= 0:
        raise NoDuration(f"expected a length above 0, found {value}")
    return value


def _frame_count(value: str) -> str:
    if not value.isdecimal():
        raise ValueError(f"expected a whole number of frames, found {value!r}")
    return _duration(value)


_PARSERS: dict[str, Callable[[str], str]] = {
    "utt2spk": _speaker,
    "text": _transcript,
    "segments": _segment,
    "utt2dur": _duration,
    "reco2dur": _duration,
    "utt2num_frames": _frame_count,
}
