"""Searches over CTC's log posteriors, (frames, vocabulary), in which token 0 is the blank."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyspeech.search.hypothesis import Hypothesis

BLANK = 0

LogProbs = NDArray[np.floating[Any]]


def greedy(log_probs: LogProbs) -> Hypothesis[int]:
    """The likeliest path. A token's confidence is the peak probability in its run of frames."""
    path, best = log_probs.argmax(axis=1), log_probs.max(axis=1)
    edges = np.flatnonzero(np.diff(path, prepend=-1, append=-1))
    starts, ends = edges[:-1], edges[1:]
    spoken = path[starts] != BLANK
    return Hypothesis(
        path[starts[spoken]].tolist(),
        float(best.sum(dtype=np.float64)),
        times=list(zip(starts[spoken].tolist(), ends[spoken].tolist(), strict=True)),
        confidences=np.exp(np.maximum.reduceat(best, starts)[spoken]).tolist(),
    )


def prefix_beam(log_probs: LogProbs, beam: int) -> Hypothesis[int]:
    """The likeliest tokens, summed over their paths (Hannun et al., 2014)."""
    prefixes: list[tuple[int, ...]] = [()]
    # Each prefix's log probability, split by what its paths end in.
    in_blank, in_token = np.zeros(1), np.full(1, -np.inf)
    for frame in log_probs:
        last = np.array([prefix[-1] if prefix else BLANK for prefix in prefixes])
        total = np.logaddexp(in_blank, in_token)
        # (prefixes, vocabulary): the paths that now end in a token. The blank's column holds
        # those that repeat the last token, and so leave the prefix as it is.
        grown = total[:, None] + frame
        grown[np.arange(len(last)), last] = in_blank + frame[last]
        grown[:, BLANK] = in_token + frame[last]

        row_of = {prefix: row for row, prefix in enumerate(prefixes)}
        children = [row for prefix, row in row_of.items() if prefix and prefix[:-1] in row_of]
        twins = [row_of[prefixes[row][:-1]] for row in children], last[children]
        grown[children, BLANK] = np.logaddexp(grown[children, BLANK], grown[twins])
        grown[twins] = -np.inf

        paused = total + frame[BLANK]
        scores = grown.copy()
        scores[:, BLANK] = np.logaddexp(grown[:, BLANK], paused)
        rows, tokens = best_cells(scores, beam)
        in_blank, in_token = np.where(tokens == BLANK, paused[rows], -np.inf), grown[rows, tokens]
        prefixes = [
            prefixes[row] if token == BLANK else (*prefixes[row], token)
            for row, token in zip(rows.tolist(), tokens.tolist(), strict=True)
        ]
    if not prefixes:
        return Hypothesis([], -np.inf)
    return Hypothesis(list(prefixes[0]), float(np.logaddexp(in_blank[0], in_token[0])))


def best_cells(scores: LogProbs, count: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns of up to `count` highest scores, best first, without impossible ones."""
    costs = -scores.ravel()
    best = costs.argpartition(min(count, costs.size) - 1)[:count]
    best = best[costs[best].argsort()]
    return np.divmod(best[costs[best] < np.inf], scores.shape[1])


def with_blank_prior(log_probs: LogProbs, prior: float) -> LogProbs:
    """Divide the blank's probability by `prior`, and make each frame sum to 1 again."""
    divided = log_probs.copy()
    divided[:, BLANK] -= np.log(prior)
    divided -= np.logaddexp.reduce(divided, axis=1, keepdims=True)
    return divided


def average_posteriors(log_probs: Sequence[LogProbs]) -> LogProbs:
    """The log of the mean of several models' posteriors, which have one shape."""
    if len(log_probs) == 1:
        return log_probs[0]
    mean: LogProbs = np.logaddexp.reduce(np.stack(log_probs), axis=0)
    mean -= np.log(len(log_probs))
    return mean
