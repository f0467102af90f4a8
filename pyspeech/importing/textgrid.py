"""Praat's TextGrids, in their long and short text forms."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from pathlib import Path

from pyspeech.errors import UserError, some
from pyspeech.importing.subtitles import Cue

# Both forms are the same series of quoted texts and free-standing numbers. The rest is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*)"|![^\n]*|(?<![^\s=])(-?\d+\.?\d*(?:[eE][-+]?\d+)?)(?!\S)')
# The tiers that aligners write: `words`, `phones`, or `SPEAKER - words`.
_ALIGNED_TIER = re.compile(r"(?:(.+) - )?(word|phone|phoneme)s?(?: \d+)?", re.IGNORECASE)
_NOTES_TIER = re.compile(r"(comment|note|remark|noise|event|translation)s?", re.IGNORECASE)
_PAUSE = 0.3
_PAUSES = ("sil", "sp", "<sil>", "<eps>")

_Tiers = list[tuple[str, list[Cue]]]


def read_textgrid(path: Path, text: str, wanted: Collection[str]) -> list[Cue]:
    """The labelled intervals. Where there are several tiers, each is a speaker's."""
    tiers = _parse(path, text)
    if wanted:
        names = [name for name, _ in tiers]
        if not (tiers := [(name, cues) for name, cues in tiers if name in wanted]):
            raise UserError(f"{path}: no tier {some(wanted)}; its tiers are {some(names, 20)}")
    else:
        tiers = [tier for tier in tiers if tier[1] and _unit(tier[0]) in (None, "word")]
        tiers = [tier for tier in tiers if not _NOTES_TIER.fullmatch(tier[0])] or tiers
        tiers = [tier for tier in tiers if not _unit(tier[0])] or tiers
        _refuse_layers(path, tiers)
    found = []
    for name, cues in tiers:
        aligned = _ALIGNED_TIER.fullmatch(name)
        speaker = aligned[1] if aligned else name if len(tiers) > 1 else None
        utterances = _joined(cues) if _unit(name) == "word" else cues
        found += [cue._replace(speaker=speaker) for cue in utterances]
    return found


def _unit(tier: str) -> str | None:
    aligned = _ALIGNED_TIER.fullmatch(tier)
    return aligned[2].lower() if aligned else None


def _refuse_layers(path: Path, tiers: _Tiers) -> None:
    """Two speakers do not keep starting and stopping together, as a text and its notes do."""
    spans = [(name, {(cue.start, cue.end) for cue in cues}) for name, cues in tiers]
    for (first, ours), (second, theirs) in combinations(spans, 2):
        if 2 * len(ours & theirs) > min(len(ours), len(theirs)):
            raise UserError(
                f"{path}: the tiers {first} and {second} label the same intervals; "
                "name those that hold the transcripts with --tier"
            )


def _joined(words: Sequence[Cue]) -> list[Cue]:
    """Single words as utterances, which end at pauses."""
    if any(" " in word.text for word in words):
        return list(words)
    runs: list[list[Cue]] = []
    for word in (word for word in words if word.text not in _PAUSES):
        if not runs or (word.start or 0) - (runs[-1][-1].end or 0) >= _PAUSE:
            runs.append([])
        runs[-1].append(word)
    return [run[0]._replace(text=" ".join(w.text for w in run), end=run[-1].end) for run in runs]


def _parse(path: Path, text: str) -> _Tiers:
    tokens = _tokens(text)

    def string() -> str:
        if not isinstance(token := next(tokens), str):
            raise ValueError
        return token

    def number() -> float:
        if isinstance(token := next(tokens), str):
            raise ValueError
        return token

    tiers: _Tiers = []
    try:
        if not (string().startswith("ooTextFile") and string() == "TextGrid"):
            raise ValueError
        number(), number()
        for _ in range(int(number())):
            kind, name, _, _, size = string(), string(), number(), number(), int(number())
            if kind != "IntervalTier":
                for _ in range(size):
                    number(), string()
                continue
            intervals = [(number(), number(), " ".join(string().split())) for _ in range(size)]
            cues = [
                Cue(f"tier {name}, interval {place}", label, start, end)
                for place, (start, end, label) in enumerate(intervals, 1)
                if label
            ]
            tiers.append((name, cues))
        if next(tokens, None) is not None:
            raise ValueError
    except (ValueError, OverflowError, StopIteration):
        raise UserError(
            f"{path}: not a whole TextGrid; open it in Praat, and choose `Save as text file`"
        ) from None
    return tiers


def _tokens(text: str) -> Iterator[str | float]:
    for token in _TOKEN.finditer(text):
        if token[1] is not None:
            yield token[1].replace('""', '"')
        elif token[2]:
            yield float(token[2])
