"""Forced alignment of hours of speech, a window at a time.

Each window is searched exactly, with gaps, against the words that follow those already placed and
the words around the window's anchors. The path's end is left for the next window to decide again.
Anchors only propose words: the search may refuse them.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

import numpy as np

from pyspeech.search.anchors import BLOCK, find_anchors
from pyspeech.search.forced import Gaps, Part
from pyspeech.search.units import UnitSearch

# The share of a window, at its end, that is searched again.
_OVERLAP = 0.2
# The text is taken to have at most this many units for each one that is heard, and a few more.
_PACE, _MARGIN = 2, 60


class Scores(Protocol):
    """A (frames, columns) matrix, which may be on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, frames: slice, /) -> np.ndarray: ...


class Passage(NamedTuple):
    """Frames and the words that belong to them. Passages follow on, and cover all of both."""

    frames: slice
    words: slice
    parts: list[list[Part]]
    """Each word's, in frames from the passage's start. A skipped word has none."""


def align_long(
    search: UnitSearch, words: Sequence[str], scores: Scores, window: int
) -> Iterator[Passage]:
    """Align in windows of `window` frames. Only one window's scores are read at a time."""
    guide = _Guide(search, words, scores, window)
    start, first, gaps = 0, 0, Gaps.ALLOWED
    while start < len(scores):
        end = min(start + window, len(scores))
        places = guide.candidates(first, start, end)
        if end < len(scores):
            gaps |= Gaps.OPEN_END
        parts = search.force([words[place] for place in places], scores[start:end], gaps)
        found = {place: each for place, each in zip(places, parts or (), strict=False) if each}
        if end == len(scores):
            cut, after = end - start, len(words)
        else:
            # The window's end may fall within a word.
            found = {n: each for n, each in found.items() if each[-1].end < window}
            cut, gaps = _cut(found, window)
            after = max((n + 1 for n, each in found.items() if each[-1].end <= cut), default=first)
        kept = [found.get(place, []) for place in range(first, after)]
        yield Passage(slice(start, start + cut), slice(first, after), kept)
        start, first = start + cut, after


def _cut(found: dict[int, list[Part]], window: int) -> tuple[int, Gaps]:
    """Where the next window begins: between two words that follow on, or else in a gap."""
    latest = round(window * (1 - _OVERLAP))
    pauses = [
        (found[a][-1].end, found[b][0].start)
        for a, b in pairwise(found)
        if b == a + 1 and window // 2 < found[a][-1].end <= found[b][0].start <= latest
    ]
    # What is much longer than a pause between sentences may hold speech that the text lacks.
    if pauses := [(start, end) for start, end in pauses if end - start <= window // 50]:
        return sum(max(pauses, key=lambda pause: pause[1] - pause[0])) // 2, Gaps.ALLOWED
    ends = (each[-1].end for each in found.values() if each[0].start < latest)
    return max(latest, max(ends, default=0)), Gaps.ALLOWED | Gaps.OPEN_START


class _Guide:
    """Chooses the words that a window is searched for."""

    def __init__(
        self, search: UnitSearch, words: Sequence[str], scores: Scores, window: int
    ) -> None:
        spellings = list(map(cache(search.spell), words))
        self._word_starts = np.cumsum([0, *map(len, spellings)])
        blocks = [
            search.recognise(search.unit_scores(scores[start : start + window]))[:, :2] + (0, start)
            for start in range(0, len(scores), window)
        ]
        heard, self._heard_frames = np.concatenate(blocks).T
        self._anchors = find_anchors(heard, np.fromiter(chain.from_iterable(spellings), int))

    def candidates(self, first: int, start: int, end: int) -> list[int]:
        """The places of the words, from `first` on, that may be said in these frames."""
        since, until = self._heard_frames.searchsorted([start, end]).tolist()
        anchors, reached = self._anchors, int(self._word_starts[first])
        low = bisect_left(anchors, since, key=lambda anchor: anchor.heard)
        high = bisect_right(anchors, until + BLOCK, key=lambda anchor: anchor.heard)
        # A wrong match must not lead past words that are said later.
        limit = anchors[high].text + _MARGIN if high < len(anchors) else self._word_starts[-1]
        places: set[int] = set()
        for heard, text in [(since, reached), *anchors[low:high]]:
            lowest = text - _PACE * (heard - since) - _MARGIN
            highest = min(text + _PACE * max(until - heard, 0) + _MARGIN, limit)
            edges = self._word_starts[:-1].searchsorted([max(lowest, reached), highest])
            places.update(range(*edges.tolist()))
        return sorted(places)
