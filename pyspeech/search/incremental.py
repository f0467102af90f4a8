"""Searches that take a network's output block by block, and give the best words so far."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pyspeech.search.ctc_search import BLANK
from pyspeech.search.graph_decoder import Decoder
from pyspeech.search.transducer_search import TransducerSearch
from pyspeech.search.viterbi import GrowingPath

Outputs = Mapping[str, np.ndarray]
Scores = Callable[[Outputs], np.ndarray]
"""It picks what a search reads from a network's outputs."""
Spell = Callable[[Iterable[int]], Sequence[str]]


class Partial(NamedTuple):
    words: tuple[str, ...]
    silent_frames: int
    """How many frames of silence, or of blanks, the best path ends in."""


class IncrementalSearch(Protocol):
    """The search of one utterance."""

    def advance(self, outputs: Outputs) -> Partial: ...


class IncrementalGraph:
    def __init__(
        self, decoder: Decoder, scores: Scores, acoustic_scale: float, silence: Collection[int]
    ) -> None:
        """`silence` holds the columns of the scores that are no speech."""
        self._decoder, self._scores, self._scale = decoder, scores, acoustic_scale
        self._path: GrowingPath = decoder.growing_path()
        self._silence = list(silence)

    def advance(self, outputs: Outputs) -> Partial:
        columns, labels = self._path.advance(self._scale * self._scores(outputs))
        words = tuple(map(self._decoder.word, labels))
        return Partial(words, _silent_frames(np.isin(columns, self._silence)))


class IncrementalCtc:
    """Greedy search."""

    def __init__(self, scores: Scores, spell: Spell) -> None:
        self._scores, self._spell = scores, spell
        self._path = np.arange(0)

    def advance(self, outputs: Outputs) -> Partial:
        self._path = path = np.append(self._path, self._scores(outputs).argmax(axis=1))
        tokens = path[(np.diff(path, prepend=BLANK) != 0) & (path != BLANK)]
        return Partial(tuple(self._spell(tokens.tolist())), _silent_frames(path == BLANK))


class IncrementalTransducer:
    def __init__(self, search: TransducerSearch, scores: Scores, spell: Spell) -> None:
        self._search, self._scores, self._spell = search, scores, spell
        self._frames = 0

    def advance(self, outputs: Outputs) -> Partial:
        self._search.advance(frames := self._scores(outputs))
        self._frames += len(frames)
        best = self._search.best()
        last_spoken = best.times[-1][1] if best.times else 0
        return Partial(tuple(self._spell(best.symbols)), self._frames - last_spoken)


def _silent_frames(is_silent: np.ndarray) -> int:
    return len(is_silent) - 1 - int(np.flatnonzero(~is_silent).max(initial=-1))
