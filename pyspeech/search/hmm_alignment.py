"""Forced alignment of a transcript to frames, and the flat start that comes before any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from pyspeech.errors import UserError
from pyspeech.graphs.alignment import Alignment, Span
from pyspeech.graphs.lexicon import SILENCE, Lexicon
from pyspeech.graphs.states import States, Unit
from pyspeech.search.forced import START, Gaps, TranscriptGraph
from pyspeech.search.viterbi import check_scores

# To a flat start, a gap shorter than this many average phones is a stop's closure, not a pause.
_PAUSE_PHONES = 2
# In natural logarithms. Training transcripts match their audio, so a wide beam loses little.
_TRAINING_BEAM = 100.0


class _Node(NamedTuple):
    unit: Unit
    state: int
    word: int | None  # the place in the transcript; None in optional silence


@dataclass(frozen=True)
class TranscriptHmm:
    """A transcript's HMM. It can be kept, to realign the utterance under a later model."""

    words: Sequence[str]
    graph: TranscriptGraph
    ends: Sequence[int]
    nodes: Mapping[int, _Node]
    states: int
    fewest_frames: int

    def align(self, log_likelihoods: np.ndarray) -> Alignment | None:
        """Make a training alignment from scaled (frames, states) scores; None if none fits.

        A beam search comes first, and the exact search only if that does not reach the end.
        """
        check_scores(log_likelihoods, self.states)
        if self.fewest_frames > len(log_likelihoods):
            return None
        path = self.graph.beam_path(self.ends, log_likelihoods, _TRAINING_BEAM)
        if not (path := path or self.graph.best_path(self.ends, log_likelihoods)):
            return None
        durations = np.array([end - start for start, end in path.times or ()])
        return _alignment(self.words, [self.nodes[node] for node in path.symbols], durations)


class HmmAligner:
    """Aligns transcripts, choosing among pronunciations and allowing silence around any word."""

    def __init__(self, lexicon: Lexicon, states: States) -> None:
        self._lexicon = lexicon
        self._states = states
        self._silence = [_Node(u, states.of_unit(u), None) for u in states.units((SILENCE,))]
        self._known: dict[str, list[list[tuple[Unit, int]]]] = {}

    def phones(
        self, words: Sequence[str], log_likelihoods: np.ndarray, gaps: Gaps = Gaps.NONE
    ) -> list[list[Span]] | None:
        """Each word's phones on the exact best path; None if the words cannot fit.

        A word that a gap skips gets no phones.
        """
        check_scores(log_likelihoods, self._states.count)
        if not gaps and self._fewest_frames(words) > len(log_likelihoods):
            return None
        hmm = self.hmm(words, gaps=bool(gaps))
        if not (path := hmm.graph.best_path(hmm.ends, log_likelihoods, gaps)):
            return None
        found: list[list[Span]] = [[] for _ in words]
        for number, (start, end) in zip(path.symbols, path.times or (), strict=True):
            if (node := hmm.nodes.get(number)) and node.word is not None:
                if node.unit.position:
                    start = found[node.word].pop().start
                found[node.word].append(Span(node.unit.phone, start, end))
        return found

    def flat(self, words: Sequence[str], speech: np.ndarray) -> Alignment | None:
        """Spread the words' first pronunciations evenly over the frames that a mask calls speech.

        Pauses become silence between the nearest words. If the speech is too short for that, the
        pauses are given up, and then the silence at the edges.
        """
        chains = [self._chains(word, place)[0] for place, word in enumerate(words)]
        frames = len(speech)
        phones = sum(node.unit.position == 0 for chain in chains for node in chain)
        pause = max(_PAUSE_PHONES * int(speech.sum()) // max(phones, 1), len(self._silence))
        for mask, gap in ((speech, pause), (speech, frames), (np.ones(frames, bool), frames)):
            stretches = _stretches(mask, gap, margin=len(self._silence))
            pieces = self._share(chains, stretches, frames)
            if pieces and all(len(nodes) <= length for nodes, length in pieces):
                path = [node for nodes, _ in pieces for node in nodes]
                evenly = [np.diff(np.arange(len(n) + 1) * span // len(n)) for n, span in pieces]
                return _alignment(words, path, np.concatenate(evenly))
        return None

    def _share(
        self, chains: list[list[_Node]], stretches: list[tuple[int, int]], frames: int
    ) -> list[tuple[list[_Node], int]]:
        """Cut an utterance into pieces of speech and silence, as (nodes, frames).

        A word goes to the stretch where an even pace would put its middle.
        """
        if not stretches:
            return []
        sizes = np.array([len(chain) for chain in chains])
        ends = np.cumsum([end - start for start, end in stretches])
        homes = np.searchsorted(ends, (sizes.cumsum() - sizes / 2) * ends[-1] / max(sizes.sum(), 1))
        pieces = []
        reached = 0
        for home, places in groupby(range(len(chains)), key=lambda place: int(homes[place])):
            start, end = stretches[home]
            pieces.append((self._silence, start - reached))
            pieces.append(([node for place in places for node in chains[place]], end - start))
            reached = end
        pieces.append((self._silence, frames - reached))
        return [(nodes, length) for nodes, length in pieces if length]

    def _pronunciations(self, word: str) -> list[list[tuple[Unit, int]]]:
        """The units of each pronunciation of a word, with their states."""
        if word not in self._known:
            variants = filter(self._states.covers, self._lexicon.pronunciations.get(word, ()))
            self._known[word] = [
                [(unit, self._states.of_unit(unit)) for unit in self._states.units(phones)]
                for phones in variants
            ]
        if not self._known[word]:
            raise UserError(
                f"cannot align {word}: add it to the lexicon, with phones that the model has"
            )
        return self._known[word]

    def _chains(self, word: str, place: int) -> list[list[_Node]]:
        return [[_Node(*pair, place) for pair in chain] for chain in self._pronunciations(word)]

    def _fewest_frames(self, words: Sequence[str]) -> int:
        return sum(min(map(len, self._pronunciations(word))) for word in words)

    def hmm(self, words: Sequence[str], *, gaps: bool = False) -> TranscriptHmm:
        graph = TranscriptGraph(pause=self._states.silence)
        nodes: dict[int, _Node] = {}

        def extend(sources: list[int], chain: list[_Node]) -> int:
            for node in chain:
                sources = [graph.add(node.state, sources)]
                nodes[sources[0]] = node
            return sources[0]

        def with_pause(ends: list[int]) -> list[int]:
            ends = [*ends, extend(ends, self._silence)]
            return [*ends, graph.add_gap(ends)] if gaps else ends

        ends = with_pause([START])
        for place, word in enumerate(words):
            ends = with_pause([extend(ends, chain) for chain in self._chains(word, place)])
        fewest = self._fewest_frames(words)
        return TranscriptHmm(words, graph, ends, nodes, self._states.count, fewest)


def _stretches(speech: np.ndarray, gap: int, margin: int) -> list[tuple[int, int]]:
    """Find the runs of speech, bridging fewer than `gap` frames, and `margin` at either edge."""
    frames = np.flatnonzero(speech)
    runs = np.split(frames, np.flatnonzero(np.diff(frames) > gap) + 1) if len(frames) else []
    edges = [(int(run[0]), int(run[-1]) + 1) for run in runs]
    total = len(speech)
    return [(a if a >= margin else 0, b if total - b >= margin else total) for a, b in edges]


def _alignment(words: Sequence[str], path: list[_Node], durations: np.ndarray) -> Alignment:
    spans: dict[int, Span] = {}
    for node, (start, end) in zip(path, pairwise([0, *durations.cumsum().tolist()]), strict=True):
        if node.word is not None:
            first = spans[node.word].start if node.word in spans else start
            spans[node.word] = Span(words[node.word], first, end)
    states = np.array([node.state for node in path], np.int32).repeat(durations)
    return Alignment(states, tuple(node.unit for node in path), durations, tuple(spans.values()))
