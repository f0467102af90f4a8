"""Forced alignment of a transcript to CTC's output, in which token 0 is the blank."""

from collections.abc import Sequence
from typing import NamedTuple

import kaldifst
import numpy as np

from pyspeech.graphs.search import check_scores, forced_path

_BLANK = 0


class Peak(NamedTuple):
    """A token that the model gives from frame `start` up to, but without, frame `end`."""

    token: int
    start: int
    end: int


def align_tokens(
    words: Sequence[Sequence[Sequence[int]]], separator: int | None, log_probs: np.ndarray
) -> list[list[Peak]] | None:
    """Given each word's spellings, find each word's tokens in (frames, tokens) scores.

    Return None if the frames are too few.
    """
    check_scores(log_probs, 1)
    graph = kaldifst.StdVectorFst()
    graph.start = graph.add_state()
    # For each state of the graph, its token and the place of its word.
    nodes: list[tuple[int, int | None]] = [(_BLANK, None)]

    def add(sources: list[int], token: int, place: int | None) -> int:
        nodes.append((token, place))
        target: int = graph.add_state()
        for source in (*sources, target):
            graph.add_arc(source, kaldifst.StdArc(token + 1, target, 0.0, target))
        return target

    def extend(ends: list[int], tokens: Sequence[int], place: int | None) -> list[int]:
        for token in tokens:
            # Without a blank between them, equal tokens would be one.
            state = add([end for end in ends if nodes[end][0] != token], token, place)
            ends = [state, add([state], _BLANK, None)]
        return ends

    ends = [graph.start, add([graph.start], _BLANK, None)]
    for place, spellings in enumerate(words):
        if place and separator is not None:
            ends = extend(ends, [separator], None)
        ends = [end for spelling in spellings for end in extend(ends, spelling, place)]
    for end in ends:
        graph.set_final(end, 0.0)

    if not (stays := forced_path(graph, log_probs)):
        return None
    peaks: list[list[Peak]] = [[] for _ in words]
    frame = 0
    for state, frames in stays.items():
        token, word = nodes[state]
        if word is not None:
            peaks[word].append(Peak(token, frame, frame + frames))
        frame += frames
    return peaks
