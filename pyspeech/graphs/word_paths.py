"""A grammar's words, spelled out as paths that share their beginnings and their endings.

The words that follow one history form a tree for as long as they sound alike. Each arc of it
carries the probability of all the words below, which prunes best. Once a word is alone, it is
output, and joins the other paths that have the same sounds left and lead to the same history.

That is what determinising in the log semiring and minimising would leave of a lexicon composed
with the grammar (Mohri, Pereira and Riley, 2002), made without the far larger graphs in between.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyspeech.graphs.fst import Builder, Fst

Spelling = tuple[int, ...]
"""A word in HMM states or in tokens. A graph's input label is one of these plus one."""

# A word on its way from one state to another, with the ending that is yet to be read.
_PATH = np.dtype(
    [("source", "i4"), ("ending", "i4"), ("word", "i4"), ("cost", "f8"), ("target", "i4")]
)


@dataclass(frozen=True, eq=False)
class _Endings:
    """All the ways in which spellings end, numbered. Ending 0 is the empty one."""

    whole: np.ndarray  # (spellings,) the ending that is all of each
    first: np.ndarray  # (endings,) the input label that each begins with
    rest: np.ndarray  # (endings,) the ending that remains after it

    @classmethod
    def of(cls, spellings: Iterable[Spelling]) -> Self:
        numbers, whole = {(0, 0): 0}, []
        for spelling in spellings:
            ending = 0
            for unit in reversed(spelling):
                ending = numbers.setdefault((unit + 1, ending), len(numbers))
            whole.append(ending)
        return cls(np.array(whole), *np.array(list(numbers)).T)


def add_words(
    graph: Builder,
    grammar: Fst,
    spellings: Mapping[int, Mapping[Spelling, float]],
    before: np.ndarray,
    after: np.ndarray,
) -> None:
    """Spell each word of `grammar`, from `before` its arc's source to `after` its target.

    `spellings` go by the words' labels, and each has a cost. `before` and `after` hold a state for
    each history.
    """
    entries = sorted((spelling, word) for word in spellings for spelling in spellings[word])
    endings = _Endings.of(spelling for spelling, _ in entries)
    arcs, ranks = _pair(grammar, np.array([word for _, word in entries]))
    paths = np.empty(len(arcs), _PATH)
    paths["source"], paths["ending"] = before[grammar.sources[arcs]], endings.whole[ranks]
    paths["word"], paths["cost"] = grammar.arcs["input"][arcs], grammar.arcs["cost"][arcs]
    paths["cost"] += np.array([spellings[word][spelling] for spelling, word in entries])[ranks]
    paths["target"] = after[grammar.arcs["target"][arcs]]
    _add_tails(graph, _add_trees(graph, paths, endings), endings)


def _pair(grammar: Fst, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each arc with each place in `words` of its label, ordered by its source and that place."""
    by_word = np.argsort(words)
    labels = grammar.arcs["input"]
    low, high = (np.searchsorted(words[by_word], labels, side) for side in ("left", "right"))
    counts = high - low
    arcs = np.arange(len(labels)).repeat(counts)
    places = by_word[np.arange(len(arcs)) + (high - counts.cumsum())[arcs]]
    order = np.lexsort((places, grammar.sources[arcs]))
    return arcs[order], places[order]


def _add_trees(graph: Builder, paths: np.ndarray, endings: _Endings) -> np.ndarray:
    """Advance sorted paths together, a label at a time, and return each where it goes on alone."""
    alone = [paths[:0]]
    while len(paths):
        sources, labels = paths["source"], endings.first[paths["ending"]]
        # A word that has ended shares nothing more, even with one that sounds the same.
        joins = (sources[1:] == sources[:-1]) & (labels[1:] == labels[:-1]) & (labels[1:] > 0)
        follows = np.append(False, joins)
        shares = follows | np.append(joins, False)
        alone.append(paths[~shares])
        paths, labels, is_first = paths[shares], labels[shares], ~follows[shares]

        firsts, branch = np.flatnonzero(is_first), is_first.cumsum() - 1
        costs = -np.logaddexp.reduceat(-paths["cost"], firsts)
        branches = graph.add_states(len(firsts))
        graph.add_arcs(paths["source"][firsts], branches, input=labels[firsts], cost=costs)
        paths["source"], paths["ending"] = branches[branch], endings.rest[paths["ending"]]
        paths["cost"] -= costs[branch]
    return np.concatenate(alone)


def _add_tails(graph: Builder, paths: np.ndarray, endings: _Endings) -> None:
    """Output the paths' words, and read the rest through a state for each target and ending."""
    width = len(endings.rest)

    def step(keys: np.ndarray) -> np.ndarray:
        return np.asarray(keys - keys % width + endings.rest[keys % width])

    def unfinished(keys: np.ndarray) -> np.ndarray:
        """The distinct keys that have more than one label to read."""
        keys = np.sort(keys[endings.rest[keys % width] > 0])
        return np.asarray(keys[np.diff(keys, prepend=-1) > 0])

    entries = paths["target"].astype(np.int64) * width + paths["ending"]
    reached = [unfinished(entries)]
    while len(reached[-1]):
        reached.append(unfinished(step(reached[-1])))
    tails = unfinished(np.concatenate(reached))
    states = graph.add_states(len(tails))

    def read(sources: np.ndarray, keys: np.ndarray, **fields: np.ndarray) -> None:
        targets, ending = np.divmod(keys, width)
        goes_on = endings.rest[ending] > 0
        targets[goes_on] = states[np.searchsorted(tails, keys[goes_on])]
        graph.add_arcs(sources, targets, input=endings.first[ending], **fields)

    read(paths["source"], entries, output=paths["word"], cost=paths["cost"])
    read(states, step(tails))
