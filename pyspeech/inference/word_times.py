"""The times of known words: from a model that can align them, or else from loudness alone."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import Matrix
from pyspeech.graphs.alignment import Span
from pyspeech.graphs.word_table import WORDS_FILE
from pyspeech.inference.runner import Outputs
from pyspeech.inference.transcript import Timing
from pyspeech.lm.vocabulary import casing_of
from pyspeech.search.forced import Part
from pyspeech.search.graph_decoder import spoken_words
from pyspeech.search.units import UnitSearch

Loud = NDArray[np.bool_]
"""For each frame of features, whether it stands out from the background."""

# Even a word of one letter takes time to say.
_LETTERS_ADDED = 4


class ForcedAligner(UnitSearch):
    """A model's way from its network's outputs to the times of words, and of their units."""

    timing: Timing
    frames_per_output: int
    takes_lexicon = True
    graph: Path | None = None
    """Where the model keeps its graph, if it may have one."""

    @abstractmethod
    def add_lexicon(self, path: Path) -> None:
        """Take more words, or other pronunciations."""

    @abstractmethod
    def knows(self, word: str) -> bool: ...

    @cached_property
    def as_recognised(self) -> Callable[[str], str]:
        """A lexicon knows a word in any case. This puts it in the case of the graph's words."""
        if not (self.graph and (table := self.graph / WORDS_FILE).exists()):
            return str
        return casing_of(spoken_words(table).values())

    @abstractmethod
    def scores(self, outputs: Outputs) -> Matrix:
        """The (frames, columns) log scores that the search reads."""

    @abstractmethod
    def unit_name(self, unit: int, word: str) -> str: ...

    def spans(
        self, words: Sequence[str], parts: Sequence[Sequence[Part]], loud: Loud
    ) -> list[list[Span]]:
        """From the search's frames to frames of features."""
        step = self.frames_per_output
        spans = [
            [Span(self.unit_name(n, word), a * step, min(b * step, len(loud))) for n, a, b in units]
            for word, units in zip(words, parts, strict=True)
        ]
        return widen(spans, loud) if self.timing == "ctc" else spans

    def align(self, words: Sequence[str], outputs: Outputs, loud: Loud) -> list[list[Span]] | None:
        """Each word's phones or tokens, in frames of features; None if the words cannot fit."""
        parts = self.force(words, self.scores(outputs))
        return None if parts is None else self.spans(words, parts, loud)


def widen(words: Sequence[Sequence[Span]], loud: Loud) -> list[list[Span]]:
    """Turn CTC's peaks, which say little of duration, into spans.

    Neighbours meet halfway, but a word ends and the next begins where it is quiet between them.
    """
    peaks = [peak for word in words for peak in word]
    firsts = set(np.cumsum([0, *map(len, words)]).tolist())
    ends, starts = [], []
    edges = [Span("", 0, 0), *peaks, Span("", len(loud), len(loud))]
    for number, (before, after) in enumerate(pairwise(edges)):
        quiet = before.end + np.flatnonzero(~loud[before.end : after.start])
        if number in firsts and len(quiet):
            end, start = int(quiet[0]), int(quiet[-1]) + 1
        else:
            end = start = (before.end + after.start) // 2
        ends.append(end)
        starts.append(start)
    spans = map(Span, (peak.name for peak in peaks), starts, ends[1:])
    return [[next(spans) for _ in word] for word in words]


def spread(words: Sequence[str], loud: Loud) -> list[list[Span]]:
    """Share out the loud frames by the words' lengths. Each word is one span."""
    frames = np.flatnonzero(loud) if loud.sum() >= len(words) else np.arange(len(loud))
    sizes = np.cumsum([0, *(len(word) + _LETTERS_ADDED for word in words)])
    # Each word has one frame for certain, and its share of the rest.
    rest = max(len(frames) - len(words), 0)
    edges = np.arange(len(sizes)) + sizes * rest // max(sizes[-1], 1)
    starts, lasts = frames.take([edges[:-1], edges[1:] - 1], mode="clip").tolist()
    return [[Span(*span)] for span in zip(words, starts, (n + 1 for n in lasts), strict=True)]
