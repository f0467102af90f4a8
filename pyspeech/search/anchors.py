"""Roughly where a long recording is in its text, from the units that a model hears without it.

As in genome mapping, short exact matches are seeds. Seeds at about the same offset between speech
and text support one place for a block of the speech. The places with the most support that are in
order in both are the anchors. So most units may be misheard, and either side may lack whole hours.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

BLOCK = 100
"""Of units heard, which is about 8 s of phones. A block has at most one anchor."""
# Seeds support the same place if their offsets differ by at most this many units.
_DRIFT = 16
_LEAST_SEEDS = 4
_PLACES_A_BLOCK = 64
# A seed that is more frequent than this in the text says little, and costs much.
_MOST_OCCURRENCES = 500
_SEED_LENGTHS = range(3, 17)


class Anchor(NamedTuple):
    """The same unit's place among those heard, and among the text's."""

    heard: int
    text: int


class _Chain(NamedTuple):
    """Anchors in order, as a linked list from the last."""

    score: int
    last: Anchor
    before: "_Chain | None"


def find_anchors(heard: np.ndarray, text: np.ndarray) -> list[Anchor]:
    """Given two sequences of units' numbers, find anchors that ascend in both."""
    if min(len(heard), len(text)) < _SEED_LENGTHS[-1]:
        return []
    length = _seed_length(heard, text)
    spoken, written = _seeds(heard, length), _seeds(text, length)
    order = written.argsort(kind="stable")
    written = written[order]
    # Each chain here ends later in the text than the one before it, and scores more.
    best = [_Chain(0, Anchor(-1, -1), None)]
    for first in range(0, len(spoken), BLOCK):
        here, there = _matches(spoken[first : first + BLOCK], written)
        grown = []
        for anchor, seeds in _places(first + here, order[there]):
            before = best[bisect_left(best, anchor.text, key=_end) - 1]
            # The square favours one good place over several that match by chance.
            grown.append(_Chain(before.score + seeds**2, anchor, before))
        for chain in grown:
            place = bisect_right(best, chain.last.text, key=_end)
            if chain.score > best[place - 1].score:
                beaten = bisect_right(best, chain.score, key=lambda each: each.score)
                best[place:beaten] = [chain]
    anchors, chain = [], best[-1]
    while chain.before:
        anchors.append(chain.last)
        chain = chain.before
    return anchors[::-1]


def _end(chain: _Chain) -> int:
    return chain.last.text


def _seed_length(heard: np.ndarray, text: np.ndarray) -> int:
    """The shortest at which a seed is expected at most a few times in the text by chance."""
    size = max(heard.max(), text.max()) + 1
    shares = [np.bincount(units, minlength=size) / len(units) for units in (heard, text)]
    same = float(shares[0] @ shares[1])
    rare = (n for n in _SEED_LENGTHS if len(text) * same**n <= math.e)
    return next(rare, _SEED_LENGTHS[-1])


def _seeds(units: np.ndarray, length: int) -> np.ndarray:
    """A hash of the `length` units from each place on."""
    hashes = np.zeros(len(units) - length + 1, np.uint64)
    for offset in range(length):
        hashes = hashes * np.uint64(1_000_003) + units[offset:][: len(hashes)].astype(np.uint64)
    return hashes


def _matches(seeds: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places, in `seeds` and in the sorted `among`, of all equal pairs."""
    firsts = among.searchsorted(seeds)
    counts = among.searchsorted(seeds, "right") - firsts
    counts[counts > _MOST_OCCURRENCES] = 0
    there = np.arange(counts.sum()) + (firsts - counts.cumsum() + counts).repeat(counts)
    return np.arange(len(seeds)).repeat(counts), there


def _places(heard: np.ndarray, text: np.ndarray) -> Iterator[tuple[Anchor, int]]:
    """The best-supported places of one block's matches, each with its number of seeds."""
    order = (text - heard).argsort(kind="stable")
    offsets = (text - heard)[order]
    support = offsets.searchsorted(offsets + _DRIFT, "right") - np.arange(len(offsets))
    for _ in range(_PLACES_A_BLOCK):
        if support.max(initial=0) < _LEAST_SEEDS:
            return
        first = int(support.argmax())
        group = order[first : first + support[first]]
        middle = group[len(group) // 2]
        yield Anchor(int(heard[middle]), int(text[middle])), len(np.unique(heard[group]))
        near = offsets.searchsorted([offsets[first] - _DRIFT, offsets[first] + _DRIFT + 1])
        support[near[0] : near[1]] = 0
