"""Word lattices, and the paths through them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyspeech.search import lattice_paths
from pyspeech.search.second_pass import Weights

ARC = np.dtype(
    [
        *((name, "i4") for name in ("source", "target", "word")),
        *((name, "f4") for name in ("graph", "acoustic", "ngram", "neural", "bonus")),
    ]
)
"""Word 0 is a pause. Costs are negated natural logarithms, and the acoustic one is not scaled.

`ngram` and `neural` are costs under the rescoring models, and `bonus` rewards favoured phrases.
"""

ARCS_PER_FRAME = 20
"""On average. A poor model or a small acoustic scale would fill the beam with far more."""
_SPARE_ARCS = 500
_ROUNDING = 1e-6

Step = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From (count, width) histories and (count,) words to the words' values and the new histories."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """Arcs sorted by source, each to a higher node. Paths lead from node 0 to the last node.

    A path is an array of its arcs.
    """

    arcs: np.ndarray
    frames: np.ndarray  # (nodes,) the time of each

    @classmethod
    def of(cls, arcs: np.ndarray, frames: np.ndarray) -> Self:
        return cls(arcs[np.argsort(arcs["source"], kind="stable")], frames.astype(np.int32))

    @classmethod
    def empty(cls) -> Self:
        """The lattice of no words and no time."""
        arcs = np.zeros(1, ARC)
        arcs["target"] = 1
        return cls.of(arcs, np.zeros(2))

    def spans(self, arcs: np.ndarray) -> np.ndarray:
        """(arcs, 2): each one's first frame, and the frame after its last."""
        return np.column_stack([self.frames[arcs["source"]], self.frames[arcs["target"]]])

    def best_path(self, weights: Weights) -> np.ndarray:
        return self.arcs[lattice_paths.best(self.arcs, weights.costs(self.arcs))]

    def nbest(self, weights: Weights, count: int) -> list[np.ndarray]:
        """The best path of each of the best distinct sentences, beginning with `best_path`."""
        paths = lattice_paths.nbest(self.arcs, self._leaving(), weights.costs(self.arcs), count)
        return [self.arcs[path] for path in paths]

    def posteriors(self, weights: Weights, scale: float = 1.0) -> np.ndarray:
        """The share of the paths' probability that passes through each arc, with costs scaled."""
        costs = scale * weights.costs(self.arcs)
        return np.asarray(np.exp(-lattice_paths.extra_costs(self.arcs, costs, summed=True)))

    def oracle_path(self, reference: Sequence[int]) -> np.ndarray:
        """A path with the fewest word errors. Give -1 for a word that has no label."""
        return self.arcs[lattice_paths.oracle(self.arcs, np.array(reference, np.int32))]

    def extra_costs(self, weights: Weights) -> np.ndarray:
        """How much more than the best path the best one through each arc costs."""
        return lattice_paths.extra_costs(self.arcs, weights.costs(self.arcs))

    def pruned(self, weights: Weights, beam: float, max_arcs: int | None = None) -> Self:
        """Keep the arcs of paths within `beam` of the best.

        The beam narrows until about `max_arcs` are left, by default ARCS_PER_FRAME for each frame.
        """
        extra_costs = self.extra_costs(weights)
        max_arcs = max_arcs or _SPARE_ARCS + ARCS_PER_FRAME * int(self.frames[-1])
        if len(extra_costs) > max_arcs:
            beam = min(beam, np.partition(extra_costs, max_arcs)[max_arcs])
        arcs = self.arcs[np.isfinite(extra_costs) & (extra_costs <= beam + _ROUNDING)]
        nodes, ends = np.unique([arcs["source"], arcs["target"]], return_inverse=True)
        arcs["source"], arcs["target"] = ends
        return replace(self, arcs=arcs, frames=self.frames[nodes])

    def union(self, other: Self) -> Self:
        """The paths of two lattices of one utterance."""
        ours, theirs, shift = self.arcs.copy(), other.arcs.copy(), len(self.frames) - 2
        ours["target"][ours["target"] == shift + 1] += len(other.frames) - 2
        theirs["source"][theirs["source"] > 0] += shift
        theirs["target"] += shift
        frames = np.append(self.frames[:-1], other.frames[1:])
        return self.of(np.append(ours, theirs), frames)

    def expanded(
        self,
        field: str,
        start: np.ndarray,
        step: Step,
        weights: Weights,
        max_histories: int,
        end: int | None = None,
    ) -> Self:
        """Split nodes by the histories of a model, and put its values into the arcs' `field`.

        `end` is a word that closes every sentence. A node is split for the `max_histories` best
        under `weights`, and paths with any other history go on with the best one.
        """
        leaving, last = self._leaving(), len(self.frames) - 1
        # For each node, the arcs that reach it, their paths' costs, and their histories.
        reaching: list[list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = [[] for _ in self.frames]
        finished, frames = [], list[int]()
        for node, frame in enumerate(self.frames):
            costs, histories = np.zeros(1), start[None]
            if node:
                arcs, costs, histories = map(np.concatenate, zip(*reaching[node], strict=True))
                reaching[node].clear()
                if node == last and end is not None:
                    arcs[field] += step(histories, np.full(len(arcs), end))[0]
                chosen, groups = _distinct(histories, costs, 1 if node == last else max_histories)
                arcs["target"] = len(frames) + groups
                finished.append(arcs)
                costs, histories = costs[chosen], histories[chosen]
            onward, count = self.arcs[leaving[node] : leaving[node + 1]], len(costs)
            arcs, copies = onward.repeat(count), np.tile(np.arange(count), len(onward))
            arcs["source"], histories = len(frames) + copies, histories[copies]
            frames += [frame] * count
            if (spoken := arcs["word"] > 0).any():
                arcs[field][spoken], histories[spoken] = step(
                    histories[spoken], arcs["word"][spoken]
                )
            costs = costs[copies] + weights.costs(arcs)
            for number, target in enumerate(onward["target"].tolist()):
                rows = slice(number * count, (number + 1) * count)
                reaching[target].append((arcs[rows], costs[rows], histories[rows]))
        return self.of(np.concatenate(finished), np.array(frames))

    def _leaving(self) -> np.ndarray:
        """Each node's first arc."""
        return np.searchsorted(self.arcs["source"], np.arange(len(self.frames) + 1))


def labels_of(path: np.ndarray) -> list[int]:
    return [label for label in path["word"].tolist() if label]


def _distinct(histories: np.ndarray, costs: np.ndarray, limit: int) -> tuple[list[int], np.ndarray]:
    """The cheapest row of each of the best distinct histories, and each row's place among them."""
    places: dict[tuple[int, ...], int] = {}
    chosen, groups, rows = list[int](), np.zeros(len(costs), np.int32), histories.tolist()
    for row in costs.argsort(kind="stable").tolist():
        if (history := tuple(rows[row])) not in places and len(chosen) < limit:
            places[history] = len(chosen)
            chosen.append(row)
        groups[row] = places.get(history, 0)
    return chosen, groups
