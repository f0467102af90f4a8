"""CTC's topology (Graves and others, 2006), laid over a graph that reads tokens.

Composing with the usual transducer would take an arc for every pair of tokens. Here a state is
copied only where the token that enters it can also be the next to leave.
"""

from collections import deque
from dataclasses import replace
from functools import cache
from itertools import count

from pyspeech.graphs.fst import Arc, Fst

BLANK_LABEL = 1
# Copies of a state share its arcs in blocks of this size. Otherwise the unigram state would need a
# quadratic number of arcs.
_BLOCK = 64


def with_blanks(graph: Fst) -> Fst:
    """Allow blanks anywhere, and require one between equal labels. Self-loops are yet to come."""
    states = len(graph.finals)
    leaving: list[list[tuple[int, int, float, int]]] = [[] for _ in range(states)]
    for source, arc in zip(graph.sources.tolist(), graph.arcs.tolist(), strict=True):
        leaving[source].append(arc)
    reads = set(zip(graph.sources.tolist(), graph.arcs["input"].tolist(), strict=True))
    arcs: list[Arc] = []
    finals = dict(enumerate(graph.finals.tolist()))
    fresh = count(states)
    copies: deque[tuple[int, int, int]] = deque()

    @cache
    def skips(state: int) -> list[int]:
        return [target for read, _, _, target in leaving[state] if not read]

    def can_read(state: int, label: int) -> bool:
        return (state, label) in reads or any(can_read(other, label) for other in skips(state))

    @cache
    def barring(state: int, label: int) -> int:
        """The state, or a copy of it from which only a blank leads to reading `label`."""
        if not (label and can_read(state, label)):
            return state
        copies.append((copy := next(fresh), state, label))
        return copy

    def add(source: int, taken: list[tuple[int, int, float, int]], barred: int = 0) -> None:
        for read, write, cost, target in taken:
            if not read or read != barred:
                arcs.append((source, read, write, cost, barring(target, read or barred)))

    @cache
    def block(state: int, first: int) -> tuple[int, set[int]]:
        """A state that holds one block of another's arcs, and the labels that they read."""
        taken = leaving[state][first : first + _BLOCK]
        add(holder := next(fresh), taken)
        return holder, {read for read, _, _, _ in taken}

    for state in range(states):
        arcs.append((state, BLANK_LABEL, 0, 0.0, state))
        add(state, leaving[state])
    while copies:
        copy, state, label = copies.popleft()
        finals[copy] = finals[state]
        arcs.append((copy, BLANK_LABEL, 0, 0.0, state))
        if len(leaving[state]) <= _BLOCK:
            add(copy, leaving[state], label)
            continue
        for first in range(0, len(leaving[state]), _BLOCK):
            holder, labels = block(state, first)
            if labels.isdisjoint((0, label)):
                arcs.append((copy, 0, 0, 0.0, holder))
            else:
                add(copy, leaving[state][first : first + _BLOCK], label)
    return replace(Fst.of_arcs(arcs, finals), start=graph.start)
