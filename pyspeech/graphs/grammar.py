"""An n-gram model as an acceptor of words."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log
from pathlib import Path
from typing import Protocol

import numpy as np

from pyspeech.graphs.fst import Builder, Fst
from pyspeech.lm.arpa import END, NEVER, START
from pyspeech.lm.model import ABSENT, NgramModel

_COST_OF_LOG10 = -log(10)
_EMPTY_HISTORY = 0


class Grammar(Protocol):
    """A language model, as a graph needs it."""

    @property
    def source(self) -> Path:
        """The file that messages name."""

    @property
    def words(self) -> set[str]: ...

    def acceptor(self, labels: Mapping[str, int]) -> Fst | None:
        """Accept sentences of the labelled words, or give None if the model allows none."""


@dataclass(frozen=True)
class NgramGrammar:
    source: Path
    model: NgramModel

    @property
    def words(self) -> set[str]:
        return self.model.words

    def acceptor(self, labels: Mapping[str, int]) -> Fst | None:
        return grammar_of(self.model, labels)


def grammar_of(model: NgramModel, labels: Mapping[str, int]) -> Fst | None:
    """Each history is a state, with an epsilon arc by which it backs off."""
    label_of = np.array([labels.get(word, 0) for word in model.vocabulary])
    allowed = label_of > 0
    allowed[model.ids[END]] = True
    usable = [
        (level.probabilities > NEVER) & allowed[level.keys % len(allowed)] for level in model.levels
    ]
    builder = Builder()
    states = [builder.add_states(1)]  # For each length of history, the state of each n-gram.
    for order, level in enumerate(model.levels, 1):
        continued = np.zeros(len(level), bool)
        if order < model.order:
            continued[model.histories(order + 1)[usable[order]]] = True
        if order == 1:
            continued[model.ids[START]] = True
        states.append(np.full(len(level), ABSENT))
        states[-1][continued] = builder.add_states(int(continued.sum()))

    def add_arcs(
        sources: np.ndarray, labels: np.ndarray, scores: np.ndarray, histories: np.ndarray
    ) -> None:
        targets, backoffs = _states_of(model, states, histories)
        kept = (scores > NEVER) & (backoffs > NEVER)
        costs = _COST_OF_LOG10 * (scores + backoffs)[kept]
        builder.add_arcs(
            sources[kept], targets[kept], input=labels[kept], output=labels[kept], cost=costs
        )

    ends, end_scores = [], []
    for order, level in enumerate(model.levels, 1):
        ngrams = model.ngrams(order, level.keys)
        sources = states[order - 1][model.histories(order)]
        ending = usable[order - 1] & (ngrams[:, -1] == model.ids[END])
        ends.append(sources[ending])
        end_scores.append(level.probabilities[ending])
        rows = usable[order - 1] & ~ending
        add_arcs(sources[rows], label_of[ngrams[rows, -1]], level.probabilities[rows], ngrams[rows])
        rows = states[order] != ABSENT
        epsilons = np.zeros(np.count_nonzero(rows), int)
        add_arcs(states[order][rows], epsilons, level.backoffs[rows], ngrams[rows, 1:])
    costs = _COST_OF_LOG10 * np.concatenate(end_scores)
    whole = builder.finish(states[1][model.ids[START]], np.concatenate(ends), costs)
    return whole.connected()


def _states_of(
    model: NgramModel, states: list[np.ndarray], histories: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the state for each row of word ids, and the back-off weights on the way to it.

    A history that no n-gram continues has no state, and backs off at once.
    """
    targets, backoffs = np.full(len(histories), _EMPTY_HISTORY), np.zeros(len(histories))
    for length in range(1, min(histories.shape[1], model.order - 1) + 1):
        indices = model.find(histories[:, -length:])
        rows = np.flatnonzero(indices != ABSENT)
        found = states[length][indices[rows]]
        backoffs[rows] += model.levels[length - 1].backoffs[indices[rows]]
        targets[rows[found != ABSENT]] = found[found != ABSENT]
        backoffs[rows[found != ABSENT]] = 0
    return targets, backoffs
