"""Where in time an utterance's words, phones and HMM states lie."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyspeech.graphs.states import States, Unit


class Span(NamedTuple):
    """A word or phone that lasts from frame `start` up to, but without, frame `end`."""

    name: str
    start: int
    end: int


@dataclass(frozen=True, eq=False)
class Alignment:
    """An utterance's path through its HMM."""

    states: np.ndarray  # (frames,) int32
    units: tuple[Unit, ...]  # in the order visited
    durations: np.ndarray  # (units,) the frames spent in each
    words: tuple[Span, ...]

    @property
    def phones(self) -> tuple[Span, ...]:
        """The phones, silence included."""
        starts = (np.cumsum(self.durations) - self.durations).tolist()
        firsts = [index for index, unit in enumerate(self.units) if unit.position == 0]
        edges = pairwise([*(starts[index] for index in firsts), len(self.states)])
        return tuple(
            Span(self.units[index].phone, *edge) for index, edge in zip(firsts, edges, strict=True)
        )

    def relabel(self, states: States) -> np.ndarray:
        """Give each frame's state in another inventory with HMMs of the same lengths."""
        return np.array([states.of_unit(u) for u in self.units], np.int32).repeat(self.durations)
