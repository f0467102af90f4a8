"""Forced alignment of a transcript to CTC's output, in which token 0 is the blank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyspeech.search.forced import START, TranscriptGraph, fit_skipped
from pyspeech.search.viterbi import check_scores

_BLANK = 0

Spellings = Sequence[Sequence[int]]


class Peak(NamedTuple):
    """A token that the model gives from frame `start` up to, but without, frame `end`."""

    token: int
    start: int
    end: int


def align_tokens(
    words: Sequence[Spellings], separator: int | None, log_probs: np.ndarray, *, gaps: bool = False
) -> list[list[Peak]] | None:
    """Given each word's spellings, find each word's tokens in (frames, tokens) scores.

    Return None if the frames are too few. With `gaps`, the text may lack words that are spoken,
    and have others that are not. Those get no tokens, unless there is room for them.
    """
    check_scores(log_probs, 1)
    if sum(min(map(len, spellings)) for spellings in words) > len(log_probs):
        return None
    graph = TranscriptGraph(pause=[_BLANK])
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
            ends = [node, graph.add(_BLANK, [node])]
        return ends

    ends = [START, graph.add(_BLANK, [START])]
    for place, spellings in enumerate(words):
        gap = [graph.add_gap(ends)] if gaps else []
        if place and separator is not None:
            ends = extend(ends + gap, [separator], None)
        ends = [end for spelling in spellings for end in extend(ends + gap, spelling, place)]
    if gaps:
        ends.append(graph.add_gap(ends))

    if not (path := graph.best_path(ends, log_probs)):
        return None
    peaks: list[list[Peak]] = [[] for _ in words]
    for node, (start, end) in zip(path.symbols, path.times or (), strict=True):
        if node in places:
            peaks[places[node]].append(Peak(tokens[node], start, end))
    fitted = fit_skipped(peaks, words, log_probs, lambda w, s: align_tokens(w, separator, s))
    return [[Peak(*peak) for peak in word] for word in fitted]
