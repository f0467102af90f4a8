"""Decision trees that tie the states of triphones, after Young, Odell and Woodland (1994).

The sufficient statistics of a set of frames are one vector: count, sum and sum of squares.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np

from pyspeech.graphs.alignment import Alignment
from pyspeech.graphs.lexicon import SILENCE
from pyspeech.graphs.states import BOUNDARY, Question, Side, States, Tree, Unit

_SIDES: tuple[Side, Side] = ("left", "right")
# A fraction of the global variance that is added to every variance, so that splitting off a few
# similar frames gains little.
_VARIANCE_FLOOR = 0.01
# Smaller gains in log-likelihood are rounding errors.
_MIN_GAIN = 1e-3


@dataclass
class _Node:
    """The units at a node of a growing tree."""

    neighbours: np.ndarray  # (units, sides) indices of context symbols
    statistics: np.ndarray  # (units, 1 + 2 * dim)
    fork: "tuple[int, int, _Node, _Node] | None" = None  # side, question, yes, no


def tie(
    states: States,
    examples: Iterable[tuple[Alignment, np.ndarray]],
    max_states: int,
    min_frames: int,
) -> States:
    """Grow new trees for the phones of `states`, from alignments and (frames, dim) vectors.

    The split that gains most likelihood comes first, until there are `max_states` states or no
    split leaves `min_frames` on both sides. Every position of every phone keeps at least one state.
    """
    statistics = _accumulate(examples)
    if not statistics:
        return states
    total = np.sum(list(statistics.values()), axis=0)
    floor = _VARIANCE_FLOOR * _variance(total) + 1e-10
    symbols = [BOUNDARY, *states.trees]
    questions = _questions(statistics, symbols, floor)

    members = defaultdict(list)
    for unit in sorted(statistics):
        members[unit.phone, unit.position].append(unit)
    roots = {
        key: _Node(
            np.array([[symbols.index(unit.left), symbols.index(unit.right)] for unit in units]),
            np.array([statistics[unit] for unit in units]),
        )
        for key, units in members.items()
        if key[0] != SILENCE
    }
    splits = max_states - sum(map(len, states.trees.values()))
    _grow(roots.values(), splits, questions, max(min_frames, 1), floor)

    ids = count()

    def finish(node: _Node | None) -> Tree:
        if node is None or node.fork is None:
            return next(ids)
        side, question, yes, no = node.fork
        phones = frozenset(symbols[index] for index in np.flatnonzero(questions[question]))
        return Question(_SIDES[side], phones, finish(yes), finish(no))

    return States(
        {
            phone: tuple(finish(roots.get((phone, position))) for position in range(len(row)))
            for phone, row in states.trees.items()
        }
    )


def _accumulate(examples: Iterable[tuple[Alignment, np.ndarray]]) -> dict[Unit, np.ndarray]:
    statistics: dict[Unit, np.ndarray] = {}
    for alignment, vectors in examples:
        values = vectors.astype(np.float64)
        frames = np.column_stack([np.ones(len(alignment.states)), values, values**2])
        sums = np.add.reduceat(frames, alignment.durations.cumsum() - alignment.durations)
        for unit, row in zip(alignment.units, sums, strict=True):
            statistics[unit] = statistics.get(unit, 0) + row
    return statistics


def _variance(statistics: np.ndarray) -> np.ndarray:
    means, squares = np.split(statistics[..., 1:] / statistics[..., :1], 2, axis=-1)
    return np.asarray(np.maximum(squares - means**2, 0))


def _likelihood(statistics: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The frames' log-likelihood under their own diagonal Gaussian, up to a per-frame constant."""
    return np.asarray(-0.5 * statistics[..., 0] * np.log(_variance(statistics) + floor).sum(-1))


def _questions(
    statistics: Mapping[Unit, np.ndarray], symbols: list[str], floor: np.ndarray
) -> np.ndarray:
    """Find sets of phones that sound alike, as a (questions, symbols) mask.

    Phones are clustered at each position of their HMMs, since a left neighbour matters by how it
    ends and a right one by how it begins. Each set is asked with and without the word boundary.
    """
    pooled: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
    for unit, row in statistics.items():
        pooled[unit.position][unit.phone] = pooled[unit.position].get(unit.phone, 0) + row
    sets = {frozenset[str]()}.union(*(_clusters(phones, floor) for phones in pooled.values()))
    sets |= {phones | {BOUNDARY} for phones in sets}
    ordered = sorted(sets, key=lambda phones: (len(phones), sorted(phones)))
    return np.array([[symbol in phones for symbol in symbols] for phones in ordered])


def _clusters(phones: Mapping[str, np.ndarray], floor: np.ndarray) -> Iterator[frozenset[str]]:
    """Merge the two clusters that lose least likelihood until one is left, yielding them all."""
    clusters = [frozenset([phone]) for phone in sorted(phones)]
    statistics = np.array([phones[phone] for phone in sorted(phones)])
    yield from clusters
    while len(clusters) > 1:
        apart = _likelihood(statistics, floor)
        a, b = np.triu_indices(len(clusters), 1)
        best = np.argmin(apart[a] + apart[b] - _likelihood(statistics[a] + statistics[b], floor))
        kept, merged = a[best], b[best]
        clusters[kept] |= clusters.pop(merged)
        statistics[kept] += statistics[merged]
        statistics = np.delete(statistics, merged, axis=0)
        yield clusters[kept]


def _grow(
    roots: Iterable[_Node], splits: int, questions: np.ndarray, min_frames: int, floor: np.ndarray
) -> None:
    """Make up to `splits` splits, each at the leaf where the likelihood gains most."""
    candidates: list[tuple[float, int, int, int, _Node]] = []
    arrivals = count()

    def consider(node: _Node) -> None:
        answers = np.concatenate([questions[:, column] for column in node.neighbours.T])
        total = node.statistics.sum(axis=0)
        frames = answers @ node.statistics[:, 0]
        allowed = np.flatnonzero(np.minimum(frames, total[0] - frames) >= min_frames)
        yes = answers[allowed] @ node.statistics
        gains = (
            _likelihood(yes, floor) + _likelihood(total - yes, floor) - _likelihood(total, floor)
        )
        if gains.max(initial=0) > _MIN_GAIN:
            # Of questions that split these units alike the first is taken, whatever the rounding.
            best = int(allowed[np.argmax(gains > gains.max() - _MIN_GAIN)])
            heapq.heappush(
                candidates, (-gains.max(), next(arrivals), *divmod(best, len(questions)), node)
            )

    for root in roots:
        consider(root)
    for _ in range(splits):
        if not candidates:
            break
        _, _, side, question, node = heapq.heappop(candidates)
        answers = questions[question, node.neighbours[:, side]]
        yes, no = (_Node(node.neighbours[to], node.statistics[to]) for to in (answers, ~answers))
        node.fork = side, question, yes, no
        consider(yes)
        consider(no)
