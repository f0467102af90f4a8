"""The compiled loops over a lattice's arcs, which are in topological order of their sources."""

import heapq
from typing import Any

import numpy as np

from pyspeech.search.compiled import compiled

# What Numba makes of a Python int. The items of a list must all have one type.
_as_int: Any = np.int64


@compiled
def _distances(arcs: np.ndarray, costs: np.ndarray, summed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each node's cost from the start and to the end: of the best path, or of all paths."""
    last = 0
    for arc in arcs:
        last = max(last, arc.target)
    behind = np.full(last + 1, np.inf)
    ahead = behind.copy()
    behind[0] = ahead[-1] = 0
    for number in range(len(arcs)):
        arc = arcs[number]
        old, new = behind[arc.target], behind[arc.source] + costs[number]
        behind[arc.target] = -np.logaddexp(-old, -new) if summed else min(old, new)
    for number in range(len(arcs) - 1, -1, -1):
        arc = arcs[number]
        old, new = ahead[arc.source], ahead[arc.target] + costs[number]
        ahead[arc.source] = -np.logaddexp(-old, -new) if summed else min(old, new)
    return behind, ahead


def extra_costs(arcs: np.ndarray, costs: np.ndarray, summed: bool = False) -> np.ndarray:
    """How much more than the whole lattice the paths through each arc cost."""
    behind, ahead = _distances(arcs, costs, summed)
    return np.asarray(behind[arcs["source"]] + costs + ahead[arcs["target"]] - ahead[0])


@compiled
def best(arcs: np.ndarray, costs: np.ndarray) -> list[int]:
    """The numbers of the best path's arcs."""
    _, ahead = _distances(arcs, costs, False)
    path, node = [0 for _ in range(0)], 0
    for number in range(len(arcs)):
        arc = arcs[number]
        if arc.source == node and ahead[arc.target] + costs[number] == ahead[node]:
            path.append(number)
            node = arc.target
    return path


def nbest(arcs: np.ndarray, leaving: np.ndarray, costs: np.ndarray, count: int) -> list[list[int]]:
    """The numbers of the arcs of the best distinct sentences' best paths."""
    _, ahead = _distances(arcs, costs, False)
    # What an arc adds to the best way on from its source. The best arc adds exactly 0.
    detours = (ahead[arcs["target"]] + costs) - ahead[arcs["source"]]
    return list(_a_star(arcs, leaving, detours, count))


@compiled
def _a_star(
    arcs: np.ndarray, leaving: np.ndarray, detours: np.ndarray, count: int
) -> list[list[int]]:
    """Reach each node once with each prefix of words, the best first."""
    nodes, paths = len(leaving) - 1, [[0] for _ in range(0)]
    prefixes, reached = {(-1, 0): 0}, {-1}
    steps = [(-1, -1) for _ in range(0)]  # an arc, and the step before it
    # Cost, the step before, arc, and prefix. Among equals the latest step goes on, to an end.
    waiting = [(detours[arc], 1, arc, 0) for arc in range(leaving[1])]
    heapq.heapify(waiting)
    while waiting and len(paths) < count:
        cost, before, number, prefix = heapq.heappop(waiting)
        node, word = _as_int(arcs[number].target), _as_int(arcs[number].word)
        if word:
            if (prefix, word) not in prefixes:
                prefixes[prefix, word] = len(prefixes)
            prefix = prefixes[prefix, word]
        if prefix * nodes + node in reached:
            continue
        reached.add(prefix * nodes + node)
        step = len(steps)
        steps.append((number, -before))
        for onward in range(leaving[node], leaving[node + 1]):
            heapq.heappush(waiting, (cost + detours[onward], -step, onward, prefix))
        if node == nodes - 1:
            path = [0 for _ in range(0)]
            while step >= 0:
                number, step = steps[step]
                path.append(number)
            paths.append(path[::-1])
    return paths


@compiled
def oracle(arcs: np.ndarray, reference: np.ndarray) -> list[int]:
    """The numbers of the arcs of a path at the least edit distance from the reference."""
    size, last = len(reference), arcs[-1].target
    # From each node and place in the reference to the end of both.
    errors = np.full((last + 1, size + 1), len(arcs) + size, np.int32)
    for place in range(size + 1):
        errors[last, place] = size - place
    for number in range(len(arcs) - 1, -1, -1):
        arc = arcs[number]
        before, after = errors[arc.source], errors[arc.target]
        for place in range(size, -1, -1):
            least = min(before[place], after[place] + (arc.word > 0))
            if place < size:
                matched = after[place + 1] + (arc.word != reference[place])
                least = min(least, before[place + 1] + 1, matched)
            before[place] = least

    path, node, place, first = [0 for _ in range(0)], 0, 0, 0
    while node != last:
        while arcs[first].source < node:
            first += 1
        left, number = errors[node, place], first
        while number < len(arcs) and arcs[number].source == node:
            word, after = arcs[number].word, errors[arcs[number].target]
            if after[place] + (word > 0) == left:
                break
            if place < size and after[place + 1] + (word != reference[place]) == left:
                place += 1
                break
            number += 1
        if number < len(arcs) and arcs[number].source == node:
            path.append(number)
            node = arcs[number].target
        else:  # The reference's word is deleted.
            place += 1
    return path
