"""The compiled loops of the lattice decoder: a beam search, and its survivors joined into words.

`kaldi-decoder`'s own lattice search has no `max_active`, which makes it too slow on a large graph.
A token is a graph state at a frame. The forward pass keeps only each token's state and cost, and
the backward pass finds the links between tokens in the graph again.
"""

from typing import Any, NamedTuple

import numpy as np

from pyspeech.search.compiled import compiled

# What Numba makes of a Python int. The items of a list must all have one type.
_as_int: Any = np.int64

# Kaldi's beam_delta: when max_active narrows the beam, the next frame's is wider by this much.
_BEAM_SLACK = 0.5
_MIN_ACTIVE = 20
# The most beginnings of words that pass through one token. Flat scores would give one per frame.
_MAX_UNFINISHED = 32
# Covers the rounding of single-precision costs.
_ROUNDING = 1e-2


class Graph(NamedTuple):
    """A decoding graph, each state's arcs together, with those that read no frame first."""

    start: int
    spans: np.ndarray  # (states + 1, 2) a state's first arc, and its first that reads a frame
    arcs: np.ndarray  # (arcs,) records of input, output, cost and target
    finals: np.ndarray  # (states,)
    between_words: np.ndarray  # (states,) whether a sentence could end here with no more sound


class Tokens(NamedTuple):
    states: np.ndarray
    costs: np.ndarray  # of the best path to each, less that of the frame before's best token
    firsts: np.ndarray  # (frames + 2,) each frame's first token
    cutoffs: np.ndarray  # (frames + 1,) tokens that cost more read no further frame
    offsets: np.ndarray  # (frames + 1,) the cost of each frame's best token


@compiled
def forward(
    graph: Graph,
    scores: np.ndarray,
    word_costs: np.ndarray,
    beam: float,
    max_active: int,
    slots: np.ndarray,
) -> Tokens:
    """Search scaled (frames, columns) scores, up to the last frame that any path reaches.

    `slots` is scratch space with -1 for each state, and is left so.
    """
    spans, arcs = graph.spans, graph.arcs
    states, costs = np.empty(1 << 16, np.int32), np.empty(1 << 16, np.float32)
    firsts = np.zeros(len(scores) + 2, np.int64)
    cutoffs, offsets = np.zeros(len(scores) + 1), np.zeros(len(scores) + 1)
    active, active_costs = np.empty(len(slots), np.int32), np.empty(len(slots), np.float32)
    active[0], active_costs[0], slots[graph.start], count = graph.start, 0, 0, 1
    limit, frame = np.inf, 0
    while True:
        waiting = [n for n in range(count) if spans[active[n], 0] < spans[active[n], 1]]
        while waiting:
            slot = waiting.pop()
            for number in range(spans[active[slot], 0], spans[active[slot], 1]):
                arc = arcs[number]
                cost = np.float32(active_costs[slot] + arc.cost + word_costs[arc.output])
                if cost < limit:
                    if slots[arc.target] < 0:
                        slots[arc.target], active[count] = count, arc.target
                        active_costs[count] = np.inf
                        count += 1
                    if cost < active_costs[slots[arc.target]]:
                        active_costs[slots[arc.target]] = cost
                        waiting.append(_as_int(slots[arc.target]))

        best, cutoff, width = _cutoff(active_costs[:count], beam, max_active)
        kept = firsts[frame]
        if kept + count > len(states):
            states = np.concatenate((states, np.empty(len(states) // 2 + count, np.int32)))
            costs = np.concatenate((costs, np.empty(len(costs) // 2 + count, np.float32)))
        leader = kept
        for slot in range(count):
            state, cost = active[slot], active_costs[slot]
            slots[state] = -1
            # An epsilon of negative cost may lead from outside the beam into it.
            if cost <= cutoff or frame == len(scores) or spans[state, 0] < spans[state, 1]:
                leader = kept if cost == best else leader
                states[kept], costs[kept] = state, cost
                kept += 1
        firsts[frame + 1], cutoffs[frame], offsets[frame] = kept, cutoff, best
        if frame == len(scores):
            break

        row, count, limit = scores[frame], 0, np.inf
        for number in range(spans[states[leader], 1], spans[states[leader] + 1, 0]):
            arc = arcs[number]
            limit = min(limit, arc.cost + word_costs[arc.output] - row[arc.input - 1] + width)
        for token in range(firsts[frame], kept):
            if costs[token] > cutoff:
                continue
            before = costs[token] - best
            for number in range(spans[states[token], 1], spans[states[token] + 1, 0]):
                arc = arcs[number]
                cost = np.float32(before + arc.cost + word_costs[arc.output] - row[arc.input - 1])
                if cost < limit:
                    limit = min(limit, float(cost) + width)
                    slot = slots[arc.target]
                    if slot < 0:
                        slots[arc.target], active[count] = count, arc.target
                        active_costs[count] = cost
                        count += 1
                    elif cost < active_costs[slot]:
                        active_costs[slot] = cost
        if not count:
            break
        frame += 1
    return Tokens(states[:kept], costs[:kept], firsts[: frame + 2], cutoffs, offsets)


@compiled
def _cutoff(costs: np.ndarray, beam: float, max_active: int) -> tuple[float, float, float]:
    """The best cost, the highest that stays active, and the beam for the next frame."""
    best = np.float64(costs.min())
    inside = 0
    for cost in costs:
        inside += cost <= best + beam
    if inside > max_active:
        # A histogram is quicker than selection, and as good.
        bins = np.zeros(1025, np.int64)
        step = min(beam, costs.max() - best + _ROUNDING) / 1024
        for cost in costs:
            bins[int(min((cost - best) / step, 1024))] += 1
        last, total = 0, bins[0]
        while last < 1023 and total + bins[last + 1] <= max_active:
            last += 1
            total += bins[last]
        return best, best + (last + 1) * step, (last + 1) * step + _BEAM_SLACK
    if inside < min(_MIN_ACTIVE, max_active):
        return best, np.inf, np.inf if len(costs) < _MIN_ACTIVE else beam
    return best, best + beam, beam


@compiled
def backward(
    graph: Graph,
    scores: np.ndarray,
    word_costs: np.ndarray,
    tokens: Tokens,
    final_costs: np.ndarray,
    lattice_beam: float,
    slots: np.ndarray,
) -> list[tuple[int, int, int, int]]:
    """The links on paths within `lattice_beam` of the best: source, target, arc and frame.

    `final_costs` are those of the last frame's tokens.
    """
    spans, arcs = graph.spans, graph.arcs
    states, costs, firsts = tokens.states, tokens.costs, tokens.firsts
    links = [(0, 0, 0, 0) for _ in range(0)]
    last, beam = len(firsts) - 2, lattice_beam + _ROUNDING
    # How much worse than the best path the best one through each token is.
    extras = costs[firsts[last] :].astype(np.float64) + final_costs
    extras = extras - extras.min()
    for frame in range(last, -1, -1):
        first, end = firsts[frame], firsts[frame + 1]
        if frame < last:
            later, row = extras.copy(), scores[frame]
            extras = np.full(end - first, np.inf)
            for token in range(first, end):
                if costs[token] > tokens.cutoffs[frame]:
                    continue
                before = costs[token] - tokens.offsets[frame]
                for number in range(spans[states[token], 1], spans[states[token] + 1, 0]):
                    arc = arcs[number]
                    slot = slots[arc.target]
                    if slot >= 0:
                        cost = before + arc.cost + word_costs[arc.output] - row[arc.input - 1]
                        extra = later[slot] + cost - costs[end + slot]
                        if extra <= beam:
                            extras[token - first] = min(extras[token - first], extra)
                            links.append((token, end + slot, _as_int(number), frame))
            for token in range(end, end + len(later)):
                if later[token - end] <= beam:
                    slots[states[token]] = -1

        for token in range(first, end):
            if extras[token - first] <= beam:
                slots[states[token]] = token - first
        here = states[first:end]
        silent = first + np.flatnonzero(spans[here, 0] < spans[here, 1])
        settled, changed = len(links), True
        while changed:
            while len(links) > settled:
                links.pop()
            changed = False
            for token in silent:
                for number in range(spans[states[token], 0], spans[states[token], 1]):
                    arc = arcs[number]
                    slot = slots[arc.target]
                    if slot >= 0:
                        cost = costs[token] + arc.cost + word_costs[arc.output]
                        extra = extras[slot] + max(cost - costs[first + slot], 0)
                        if extra <= beam:
                            links.append((token, first + slot, _as_int(number), frame))
                            if extra < extras[token - first]:
                                extras[token - first], changed = extra, True
                                slots[states[token]] = token - first
    for token in range(firsts[1]):
        slots[states[token]] = -1
    return links


@compiled
def join_words(
    leaving: np.ndarray,
    targets: np.ndarray,
    words: np.ndarray,
    cuts: np.ndarray,
    costs: np.ndarray,
    beam: float,
) -> list[tuple[int, int, int, float, float]]:
    """Join links into an arc for each word or pause: source, target, word, graph, acoustic cost.

    Token n's links are `leaving[n]` up to `leaving[n + 1]`. `costs` is (links, 3): the total, the
    graph's and the acoustic one. A link in `cuts` begins a new arc, and so does a second word.
    Of the paths with one word between two tokens, the best is kept. Token 0 is the start, and the
    last token the end. No arc reaches the end if the links have a cycle.
    """
    count = len(leaving) - 1
    entering = np.zeros(count, np.int64)
    for target in targets:
        entering[target] += 1
    # Rounding at the beam's edge can leave tokens besides the start that no link enters.
    order = [token for token in range(count) if not entering[token]]
    ahead, behind = np.full(count, np.inf), np.full(count, np.inf)
    behind[0] = ahead[-1] = 0
    place = 0
    while place < len(order):
        token, place = order[place], place + 1
        for link in range(leaving[token], leaving[token + 1]):
            behind[targets[link]] = min(behind[targets[link]], behind[token] + costs[link, 0])
            entering[targets[link]] -= 1
            if not entering[targets[link]]:
                order.append(targets[link])
    for place in range(len(order) - 1, -1, -1):
        token = order[place]
        for link in range(leaving[token], leaving[token + 1]):
            ahead[token] = min(ahead[token], costs[link, 0] + ahead[targets[link]])
    limit = ahead[0] + beam + _ROUNDING

    # Each token has a chain of unfinished arcs: source, word, three costs, and the chain's next.
    partial, chains = [(0, 0, 0.0, 0.0, 0.0, -1)], np.full(count, -1)
    chains[0] = 0
    arcs = [(0, 0, 0, 0.0, 0.0) for _ in range(0)]
    for token in order:
        has_word, entry = False, chains[token]
        while entry >= 0:
            has_word, entry = has_word or partial[entry][1] > 0, partial[entry][5]
        is_node, fresh = token == count - 1, -1
        for link in range(leaving[token], leaving[token + 1]):
            entry, target = chains[token], targets[link]
            if entry >= 0 and token and (cuts[link] or (has_word and words[link] > 0)):
                if not is_node:
                    is_node, fresh = True, len(partial)
                    partial.append((token, 0, behind[token], 0.0, 0.0, -1))
                entry = fresh
            while entry >= 0:
                source, word, total, graph, acoustic, entry = partial[entry]
                word, total = max(word, words[link]), total + costs[link, 0]
                if total + ahead[target] > limit:
                    continue
                graph, acoustic = graph + costs[link, 1], acoustic + costs[link, 2]
                twin, worst, length = chains[target], chains[target], 0
                while twin >= 0 and (partial[twin][0] != source or partial[twin][1] != word):
                    worst = twin if partial[twin][2] > partial[worst][2] else worst
                    twin, length = partial[twin][5], length + 1
                if twin < 0 and length < _MAX_UNFINISHED:
                    partial.append((source, word, total, graph, acoustic, chains[target]))
                    chains[target] = len(partial) - 1
                    continue
                twin = worst if twin < 0 else twin
                if total < partial[twin][2]:
                    partial[twin] = (source, word, total, graph, acoustic, partial[twin][5])
        entry = chains[token] if is_node else -1
        while entry >= 0:
            source, word, _, graph, acoustic, entry = partial[entry]
            arcs.append((source, token, word, graph, acoustic))
    return arcs
