"""Forced alignment of a transcript to CTC's output, in which token 0 is the blank."""

from collections.abc import Sequence

import numpy as np

from pyspeech.search.ctc_search import BLANK
from pyspeech.search.forced import START, Gaps, Part, TranscriptGraph
from pyspeech.search.viterbi import check_scores

Spellings = Sequence[Sequence[int]]


def align_tokens(
    words: Sequence[Spellings],
    separator: int | None,
    log_probs: np.ndarray,
    gaps: Gaps = Gaps.NONE,
) -> list[list[Part]] | None:
    """Given each word's spellings, find the peaks of its tokens in (frames, tokens) scores.

    Return None if the frames are too few. A word that a gap skips gets no tokens.
    """
    check_scores(log_probs, 1)
    if not gaps and sum(min(map(len, spellings)) for spellings in words) > len(log_probs):
        return None
    graph = TranscriptGraph(pause=[BLANK])
    # The token of each node that is no blank, and the place of its word.
    tokens: dict[int, int] = {}
    places: dict[int, int] = {}

    def extend(ends: list[int], spelling: Sequence[int], place: int | None) -> list[int]:
        for token in spelling:
            # Without a blank between them, equal tokens would be one.
            node = graph.add(token, [end for end in ends if tokens.get(end) != token])
            tokens[node] = token
            if place is not None:
                places[node] = place
            ends = [node, graph.add(BLANK, [node])]
        return ends

    ends = [START, graph.add(BLANK, [START])]
    for place, spellings in enumerate(words):
        gap = [graph.add_gap(ends)] if gaps else []
        if place and separator is not None:
            ends = extend(ends + gap, [separator], None)
        ends = [end for spelling in spellings for end in extend(ends + gap, spelling, place)]
    if gaps:
        ends.append(graph.add_gap(ends))

    if not (path := graph.best_path(ends, log_probs, gaps)):
        return None
    peaks: list[list[Part]] = [[] for _ in words]
    for node, (start, end) in zip(path.symbols, path.times or (), strict=True):
        if node in places:
            peaks[places[node]].append(Part(tokens[node], start, end))
    return peaks


def token_scores(log_probs: np.ndarray, separator: int | None) -> np.ndarray:
    """The same scores, with the separator between words counted as the blank."""
    scores = log_probs.copy()
    if separator is not None:
        scores[:, BLANK] = log_probs[:, [BLANK, separator]].max(axis=1)
        scores[:, separator] = log_probs.min(axis=1)
    return scores
