"""A neural language model's costs on a lattice's arcs.

Paths that end in the same few words share the whole history of the best of them, as in Liu, Wang,
Chen, Gales and Woodland (2014). So the work grows with the alternatives at each place, where an
n-best list of a long utterance would spend it on their combinations.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pyspeech.lm.vocabulary import is_mark
from pyspeech.search.lattice import Lattice, labels_of
from pyspeech.search.rescoring import MAX_HISTORIES
from pyspeech.search.second_pass import Weights

HISTORY_WORDS = 2
"""Paths stay apart until so many of their last words agree."""
_BEAM = 8.0
# Many arcs differ only in their times, and cost the model nothing.
_ARCS_PER_HYPOTHESIS = 8
_PRONOUN = re.compile(r"\bi\b")


def as_written(words: Sequence[str]) -> str:
    """A transcript as prose, which is what such a model was trained on.

    Capitals throughout are lowered, and marks such as <UNK> and [NOISE] are left out.
    """
    text = " ".join(word for word in words if not is_mark(word))
    if text.isupper() or text.islower():
        text = _PRONOUN.sub("I", text.lower())
    return text[:1].upper() + text[1:]


class NeuralRescorer:
    def __init__(
        self, costs: Callable[[list[str]], np.ndarray], words: Mapping[int, str], hypotheses: int
    ) -> None:
        """`costs` scores the beginnings of texts: `hypotheses` for each word of the best path."""
        self._costs, self._words, self._hypotheses = costs, words, hypotheses

    def __call__(self, lattice: Lattice, weights: Weights) -> Lattice:
        """The paths near the best under `weights`, with the model's costs in `neural`."""
        budget = self._hypotheses * (len(labels_of(lattice.best_path(weights))) + 1)
        start = np.zeros(HISTORY_WORDS, int)
        lattice = lattice.pruned(weights, _BEAM, _ARCS_PER_HYPOTHESIS * budget)
        lattice = lattice.expanded("neural", start, _last_words, weights, MAX_HISTORIES)
        _, before, after = _prefixes(lattice, weights)
        least = np.full(after.max() + 1, np.inf)
        np.minimum.at(least, after, lattice.extra_costs(weights))
        beam = np.sort(least)[budget - 1] if len(least) > budget else _BEAM
        lattice = lattice.pruned(weights, min(beam, _BEAM), len(lattice.arcs))

        prefixes, before, after = _prefixes(lattice, weights)
        texts = [as_written([self._words[label] for label in prefix]) for prefix in prefixes]
        # A full stop ends the sentence.
        closes = lattice.arcs["target"] == len(lattice.frames) - 1
        ended, places = np.unique(after[closes], return_inverse=True)
        after[closes] = len(texts) + places
        costs = self._costs(texts + [texts[number] + "." for number in ended])
        arcs = lattice.arcs.copy()
        arcs["neural"] = costs[after] - costs[before]
        return replace(lattice, arcs=arcs)


def _last_words(histories: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(len(words)), np.column_stack([histories[:, 1:], words])


def _prefixes(
    lattice: Lattice, weights: Weights
) -> tuple[list[tuple[int, ...]], np.ndarray, np.ndarray]:
    """Beginnings of sentences, and for each arc the best one before it, and that with its word."""
    prefixes: list[tuple[int, ...]] = [()]
    numbers: dict[tuple[int, int], int] = {}
    least, best = [0.0] + [np.inf] * (len(lattice.frames) - 1), [0] * len(lattice.frames)
    before, after = [], []
    rows = lattice.arcs[["source", "target", "word"]].tolist()
    for (source, target, word), cost in zip(rows, weights.costs(lattice.arcs), strict=True):
        prefix = best[source]
        if word and (prefix, word) not in numbers:
            numbers[prefix, word] = len(prefixes)
            prefixes.append((*prefixes[prefix], word))
        before.append(prefix)
        after.append(numbers[prefix, word] if word else prefix)
        if least[source] + cost < least[target]:
            least[target], best[target] = least[source] + cost, after[-1]
    return prefixes, np.array(before), np.array(after)
