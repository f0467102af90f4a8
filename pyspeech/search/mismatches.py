"""Where a text differs from the speech, and by how much.

The measure is goodness of pronunciation: how far the aligned unit's score lies below the best
unit's, summed over frames. It is scaled so that a phone or token that is clearly wrong adds about
1, whatever the model's frame rate and however sure of itself it is.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np

from pyspeech.search.forced import Part, contrast
from pyspeech.search.units import PAUSE, UnitSearch

# Even the right text falls short of the best units. So much is forgiven in each frame, as a share
# of the contrast, and then in each unit.
_FRAME_ALLOWANCE, _UNIT_ALLOWANCE = 0.3, 0.08
_MOST_A_FRAME = 2
# Skipped words are fitted into speech that has about as many units, within this factor. A few
# words are also fitted into more speech than that.
_LIKE_LENGTH, _FEW_WORDS = 2, 3

Alignment = list[list[Part]]


class Difference(NamedTuple):
    kind: Literal["untranscribed", "unspoken", "different"]
    words: range
    doubt: float
    heard: Sequence[Part] = ()
    """The units of untranscribed speech."""


def compare(
    search: UnitSearch, words: Sequence[str], found: Alignment, scores: np.ndarray
) -> tuple[Alignment, list[Difference]]:
    """Complete an alignment with gaps, and list all that is in any doubt, in the text's order."""
    units = search.unit_scores(scores)
    heard = search.recognise(units)
    parts = _fit_skipped(search, words, found, scores, heard)
    doubts = _Doubts(units, parts, heard)
    differences = [
        *_of_pauses(parts, doubts, len(scores)),
        *_of_words(search, words, parts, doubts),
    ]
    return parts, sorted(differences, key=lambda each: (each.words.start, each.words.stop))


def _between(heard: np.ndarray, start: int, end: int) -> np.ndarray:
    return heard[slice(*heard[:, 1].searchsorted([start, end]))]


def _fit_skipped(
    search: UnitSearch,
    words: Sequence[str],
    found: Alignment,
    scores: np.ndarray,
    heard: np.ndarray,
) -> Alignment:
    """Force each run of skipped words into the speech between its neighbours, if it is like it.

    A word that is said badly is skipped too, and so gets its times.
    """
    fitted = list(found)

    def fit(first: int, after: int, start: int, end: int) -> bool:
        again = search.force(words[first:after], scores[start:end])
        for place, parts in enumerate(again or (), first):
            fitted[place] = [Part(unit, start + a, start + b) for unit, a, b in parts]
        return again is not None

    for skipped, run in groupby(range(len(words)), key=lambda place: not found[place]):
        if not skipped:
            continue
        places = list(run)
        first, after = places[0], places[-1] + 1
        start = fitted[first - 1][-1].end if first else 0
        end = fitted[after][0].start if after < len(words) else len(scores)
        said = len(_between(heard, start, end))
        written = sum(len(search.spell(words[place])) for place in places)
        too_much = said > _LIKE_LENGTH * written and len(places) > _FEW_WORDS
        if written <= _LIKE_LENGTH * said and not too_much and fit(first, after, start, end):
            # A neighbour that is said badly too may have been pressed against the gap's edge.
            first, after = max(first - 1, 0), min(after + 1, len(words))
            start, end = min(start, fitted[first][0].start), max(end, fitted[after - 1][-1].end)
            fit(first, after, start, end)
    return fitted


class _Doubts:
    """The doubt of any stretch of an alignment. Frames outside its words count as pauses."""

    def __init__(self, units: np.ndarray, parts: Alignment, heard: np.ndarray) -> None:
        self.heard = heard
        usual_frames = float(np.diff(heard[:, 1:]).mean()) if len(heard) else 1.0
        aligned, weights = np.full(len(units), PAUSE), np.full(len(units), 1 / usual_frames)
        for unit, start, end in (part for word in parts for part in word):
            # A unit that is not spoken is squeezed into few frames, but still counts in full.
            aligned[start:end], weights[start:end] = unit, 1 / min(end - start, usual_frames)
        shortfall = units.max(axis=1) - units[np.arange(len(units)), aligned]
        # With no speech at all there is no contrast.
        share = shortfall / (contrast(units, [PAUSE]) or 1.0)
        wrong = np.clip((share - _FRAME_ALLOWANCE) / (1 - _FRAME_ALLOWANCE), 0, _MOST_A_FRAME)
        self._sums = np.concatenate([[0], (weights * wrong).cumsum()])

    def of(self, start: int, end: int, units: int) -> float:
        return float(self._sums[end] - self._sums[start]) - _UNIT_ALLOWANCE * units


def _of_pauses(parts: Alignment, doubts: _Doubts, frames: int) -> Iterator[Difference]:
    timed = [place for place, word in enumerate(parts) if word]
    starts = [0, *(parts[place][-1].end for place in timed)]
    ends = [*(parts[place][0].start for place in timed), frames]
    for before, start, end in zip([-1, *timed], starts, ends, strict=True):
        rows = _between(doubts.heard, start, end).tolist()
        heard = [Part(unit, first, min(last, end)) for unit, first, last in rows]
        if heard and (doubt := doubts.of(start, end, len(heard))) > 0:
            yield Difference("untranscribed", range(before + 1, before + 1), doubt, heard)


def _of_words(
    search: UnitSearch, words: Sequence[str], parts: Alignment, doubts: _Doubts
) -> Iterator[Difference]:
    """Neighbours that are in doubt are one difference, with the sum of their doubts."""
    each = [
        doubts.of(units[0].start, units[-1].end, len(units)) if units else len(search.spell(word))
        for word, units in zip(words, parts, strict=True)
    ]
    runs = groupby(range(len(words)), key=lambda place: (each[place] > 0, bool(parts[place])))
    for (in_doubt, timed), run in runs:
        if in_doubt:
            places = list(run)
            doubt = float(sum(each[place] for place in places))
            yield Difference(
                "different" if timed else "unspoken", range(places[0], places[-1] + 1), doubt
            )
