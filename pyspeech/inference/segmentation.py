"""Cutting timed transcripts into training utterances, around the places that are in doubt."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pyspeech.errors import UserError
from pyspeech.inference.transcript import Mismatch, Transcript, Utterance
from pyspeech.kaldi.datadir import DataDir, Segment
from pyspeech.kaldi.layout import key_kind

# In seconds: the silence kept at either end, the shortest pause, and a pause that always cuts.
_MARGIN, _PAUSE, _LONG_PAUSE = 0.25, 0.15, 2.0
# Words beside a mismatch may be misplaced. They are dropped up to a pause, if one is this near.
_WORDS_TO_PAUSE = 3


@dataclass(frozen=True)
class Lengths:
    """Of an utterance, in seconds."""

    shortest: float
    longest: float

    def __post_init__(self) -> None:
        if not 0 <= self.shortest < self.longest:
            raise UserError(
                f"the longest utterance, {self.longest:g} s, must be longer than the shortest, "
                f"{self.shortest:g} s"
            )


@dataclass(frozen=True)
class Cut:
    source: Utterance
    start: float
    end: float
    words: tuple[str, ...]


def cut(transcript: Transcript, lengths: Lengths) -> list[Cut]:
    """The stretches between a transcript's mismatches, in order, cut at the longest pauses."""
    words = transcript.words
    pauses = _pauses(transcript)
    # Two neighbours share the pause between them.
    margins = np.minimum(pauses / 2, _MARGIN)
    margins[[0, -1]] = np.minimum(pauses[[0, -1]], _MARGIN)
    starts = np.array([word.start for word in words]) - margins[:-1]
    ends = np.array([word.end for word in words]) + margins[1:]
    waiting = list(_trusted(transcript.mismatches, pauses))[::-1]
    cuts = []
    while waiting:
        first, after = waiting.pop()
        start, end, inner = starts[first], ends[after - 1], np.arange(first + 1, after)
        if len(inner) and (end - start > lengths.longest or pauses[inner].max() > _LONG_PAUSE):
            shorter = np.minimum(ends[inner - 1] - start, end - starts[inner])
            fits = (shorter >= lengths.shortest) | (pauses[inner] > _LONG_PAUSE)
            middle = int(inner[np.lexsort([shorter, pauses[inner].round(2), fits])[-1]])
            waiting += [(middle, after), (first, middle)]
            continue
        is_whole = after - first == len(words) and not transcript.mismatches
        if (0 if is_whole else lengths.shortest) < end - start <= lengths.longest:
            text = tuple(word.word for word in words[first:after])
            cuts.append(
                Cut(transcript.utterance, round(float(start), 3), round(float(end), 3), text)
            )
    return cuts


def _pauses(transcript: Transcript) -> np.ndarray:
    """The silence before each word, and after the last. Untranscribed speech shortens it."""
    utterance, words = transcript.utterance, transcript.words
    spoken = [place for place, word in enumerate(words) if word.end > word.start]
    speech = sorted(
        (each.start, each.end) for each in transcript.mismatches if each.kind == "untranscribed"
    )
    onsets = np.array([*(start for start, _ in speech), math.inf])
    pauses = np.zeros(len(words) + 1)
    for before, after in pairwise([-1, *spoken, len(words)]):
        start = words[before].end if before >= 0 else utterance.start
        end = words[after].start if after < len(words) else utterance.end
        low, high = onsets.searchsorted([start, end])
        trailing = leading = end - start
        if low < high:
            trailing, leading = speech[low][0] - start, end - speech[high - 1][1]
        if after > before + 1:
            pauses[before + 1], pauses[after] = trailing, leading
        else:
            # One number serves both sides, so the shorter one must.
            sides = [trailing] * (before >= 0) + [leading] * (after < len(words))
            pauses[after] = min(sides, default=0)
    return np.maximum(pauses, 0)


def _trusted(mismatches: Sequence[Mismatch], pauses: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first word of each run that is in no doubt, and the word after its last."""

    def edge(place: int, inwards: int) -> int:
        near = (place + inwards * n for n in range(_WORDS_TO_PAUSE + 1))
        found = (n for n in near if 0 <= n < len(pauses) and pauses[n] >= _PAUSE)
        return next(found, place + inwards)

    first = reached = 0
    for start, stop in sorted((each.words.start, each.words.stop) for each in mismatches):
        if first < (after := min(edge(start, -1), start)):
            yield first, after
        reached = max(reached, stop)
        first = edge(reached, 1)
    if first < len(pauses) - 1:
        yield first, len(pauses) - 1


def segmented(source: DataDir, cuts: Iterable[Cut]) -> DataDir:
    """A directory of these cuts from `source`'s recordings. It has none of the old features."""
    utt2spk, text, segments = {}, {}, {}
    for each in cuts:
        old = each.source
        speaker = source.utt2spk[old.key]
        # Kaldi's scripts need utterances to sort as their speakers do.
        name = old.key if old.key.startswith(speaker) else f"{speaker}-{old.key}"
        key = f"{name}-{round(each.start * 100):07}-{round(each.end * 100):07}"
        named = source.segments and source.segments[old.key].channel is not None
        channel = old.channel if old.channel or named else None
        utt2spk[key], text[key] = speaker, " ".join(each.words)
        segments[key] = Segment(old.recording, each.start, each.end, channel)
    other = {name: table for name, table in source.other.items() if key_kind(name) != "utterance"}
    data = DataDir(utt2spk, text, source.wav, segments, other=other)
    return data.subset(utt2spk)
