"""The Viterbi path through a transcript's graph, for HMMs and CTC alike.

The exact search prunes nothing. Where text and speech differ, the right path is for a while far
worse than one that runs ahead in the text, and a beam would drop it for good. `kaldi-decoder`
without a beam keeps a token for every frame and state; this keeps one row of scores for each block
of frames, and computes the block's other rows again on the way back.

The beam search is faster, and serves training alignments.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Flag, auto
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import kaldifst
import numpy as np

from pyspeech.errors import UserError
from pyspeech.search import viterbi
from pyspeech.search.hypothesis import Hypothesis

START = 0
"""The node before the first frame."""
MAX_STEPS = 1_000_000_000
"""Of frames times arcs. Two minutes of fast speech take about a fifth of it."""
# A block has this many frames, or more if that makes no more than so many scores.
_BLOCK, _BLOCK_SCORES = 256, 2**20
# To enter a gap, in natural logarithms. It keeps one badly said word from opening one.
_GAP_COST = 50.0
# A frame of speech in a gap scores so much below the frame's best column: worse than the right word
# does, and better than a wrong one. The unit is the contrast, as some models are surer than others.
_GAP_FRAME_COST = 0.2
_CONTRAST_FRAMES = 1000


class Gaps(Flag):
    """Whether a path may leave the text, to pass over speech and skip words."""

    NONE = 0
    ALLOWED = auto()
    OPEN_START = auto()
    """The path begins in a gap at no cost, as it continues a path that ended in one."""
    OPEN_END = auto()
    """The path may end anywhere in the text, as the speech goes on."""


class Part(NamedTuple):
    """A phone or token, by its number, from frame `start` up to, but without, frame `end`."""

    unit: int
    start: int
    end: int


class TranscriptGraph:
    """Nodes that each read one column of the scores, for one frame or more.

    A search gives the nodes that it visits, with their times. No path returns to a node.
    """

    def __init__(self, pause: Sequence[int]) -> None:
        """`pause` has the columns of silence, or of the blank."""
        self._pause = list(pause)
        self._columns = [0]
        self._sources = [[START]]
        self._gaps: list[int] = []
        self._fst: kaldifst.StdVectorFst | None = None

    def add(self, column: int, sources: Sequence[int]) -> int:
        node = len(self._columns)
        self._columns.append(column)
        self._sources.append([node, *sources])
        return node

    def add_gap(self, sources: Sequence[int]) -> int:
        """Add a node that takes any sound, for speech that the text lacks.

        It also follows the sources of all earlier gaps, which skips words that are not spoken.
        """
        self._gaps.append(self.add(0, sources))
        return self._gaps[-1]

    def beam_path(
        self, ends: Sequence[int], scores: np.ndarray, beam: float
    ) -> Hypothesis[int] | None:
        """Like `best_path` within a beam, for a finished graph with no gaps and fixed `ends`."""
        assert not self._gaps
        if self._fst is None:
            self._fst = self._to_fst(ends)
        path, finished = viterbi.best_path(self._fst, scores, beam)
        return _visits(path.symbols, path.acoustic_score) if finished and path.symbols else None

    def _to_fst(self, ends: Sequence[int]) -> kaldifst.StdVectorFst:
        """Each frame outputs the number of its node."""
        fst = kaldifst.StdVectorFst()
        fst.start = fst.add_state()
        for column, sources in zip(self._columns[1:], self._sources[1:], strict=True):
            node = fst.add_state()
            arc = kaldifst.StdArc(column + 1, node, 0.0, node)
            for source in sources:
                fst.add_arc(source, arc)
        for end in ends:
            fst.set_final(end, 0.0)
        return fst

    def best_path(
        self, ends: Sequence[int], scores: np.ndarray, gaps: Gaps = Gaps.NONE
    ) -> Hypothesis[int] | None:
        """Search (frames, columns) scores for the best path to one of `ends`; None if none fits."""
        frames, arcs = len(scores), sum(map(len, self._sources))
        if frames * arcs > MAX_STEPS:
            raise UserError(
                f"aligning {frames} frames to {arcs} arcs is over the limit of {MAX_STEPS:,} for "
                "their product; cut the audio with `segments`, or give words fewer pronunciations"
            )
        unit = contrast(scores, self._pause) if self._gaps else 0.0
        trellis = _Trellis(self._columns, self._sources, self._gaps, self._pause, unit)
        size = max(_BLOCK, _BLOCK_SCORES // len(self._columns))
        blocks = [scores[first : first + size] for first in range(0, frames, size)]
        rows = np.full((1, len(self._columns)), -np.inf)
        rows[0, [START, *self._gaps] if Gaps.OPEN_START in gaps else START] = 0
        checkpoints = []
        for block in blocks:
            checkpoints.append(rows[-1].copy())
            rows = trellis.forward(checkpoints[-1], block)
        node = max(
            range(len(self._columns)) if Gaps.OPEN_END in gaps else ends, key=rows[-1].__getitem__
        )
        if not frames or (score := float(rows[-1, node])) == -np.inf:
            return None
        backwards: list[int] = []
        for block, checkpoint in zip(reversed(blocks), reversed(checkpoints), strict=True):
            if backwards:
                rows = trellis.forward(checkpoint, block)
            for row in rows[-2::-1]:
                backwards.append(node)
                node = trellis.source(node, row)
        return _visits(reversed(backwards), score)


def _visits(nodes: Iterable[int], score: float | None) -> Hypothesis[int]:
    """From the node at each frame to the nodes visited."""
    frames = Counter(nodes)
    times = list(pairwise(accumulate(frames.values(), initial=0)))
    return Hypothesis(list(frames), score, times=times)


class _Trellis:
    """A graph as arrays. A row holds the score of the best path to each node at one frame."""

    def __init__(
        self,
        columns: list[int],
        sources: list[list[int]],
        gaps: list[int],
        pause: list[int],
        contrast: float,
    ) -> None:
        self._frame_cost = _GAP_FRAME_COST * contrast
        self._columns, self._gaps, self._pause = np.array(columns), np.array(gaps, int), pause
        self._sources = sources
        # Most nodes follow only themselves and one other, which is quicker to compute.
        self._previous = np.array([each[-1] for each in sources])
        self._joins = np.flatnonzero([len(each) > 2 for each in sources])
        self._arcs = _flatten([sources[node] for node in self._joins])
        self._entries = _flatten([sources[gap][1:] for gap in gaps])
        # For each gap, how many of the entries lead to it.
        self._reach = dict(zip(gaps, np.cumsum([len(sources[g]) - 1 for g in gaps]), strict=True))

    def forward(self, row: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """From the row before (frames, columns) scores to (1 + frames, nodes), with that first."""
        rows = np.empty((len(scores) + 1, len(row)))
        rows[0], rows[1:] = row, scores[:, self._columns]
        rows[1:, START] = -np.inf
        gaps, (sources, firsts), (entries, first_entries) = self._gaps, self._arcs, self._entries
        if len(gaps):
            speech, pause = scores.max(axis=1), scores[:, self._pause].max(axis=1)
            rows[1:, gaps] = np.maximum(speech - self._frame_cost, pause)[:, None]
        for after in rows[1:]:
            best = np.maximum(row, row[self._previous])
            best[self._joins] = np.maximum.reduceat(row[sources], firsts)
            if len(gaps):
                entered = np.maximum.accumulate(np.maximum.reduceat(row[entries], first_entries))
                best[gaps] = np.maximum(row[gaps], entered - _GAP_COST)
            after += best
            row = after
        return rows

    def source(self, node: int, row: np.ndarray) -> int:
        """The node from which `forward` reached this one, given the row of the frame before."""
        if node not in self._reach:
            return max(self._sources[node], key=row.__getitem__)
        entries = self._entries[0][: self._reach[node]]
        best = int(entries[row[entries].argmax()])
        return node if row[node] >= row[best] - _GAP_COST else best


def contrast(scores: np.ndarray, pause: Sequence[int]) -> float:
    """How far the best column lies above the median one, on average over frames of speech."""
    speech = np.flatnonzero(~np.isin(scores.argmax(axis=1), pause))
    sample = scores[speech[:: len(speech) // _CONTRAST_FRAMES + 1]]
    best, median = sample.max(axis=1), np.median(sample, axis=1)
    finite = np.isfinite(median)
    return float((best[finite] - median[finite]).sum() / max(finite.sum(), 1))


def _flatten(groups: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The groups' members in a row, and where each group begins."""
    sizes = np.array([len(group) for group in groups], int)
    return np.fromiter(chain.from_iterable(groups), int), sizes.cumsum() - sizes
