"""Searching a decoding graph under several decoding weights."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.kaldi import lattices
from pyspeech.kaldi.transitions import pdf_of_transition
from pyspeech.search.graph_decoder import Decoder, spoken_words
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.search.incremental import IncrementalGraph, Scores

TRANSITION_MODEL = "final.mdl"
"""It lies beside a graph of Kaldi's, whose input labels are transition ids."""


class GraphOptions(NamedTuple):
    beam: float
    max_active: int
    acoustic_scale: float
    word_penalty: float


def pdfs_of(graph: Path) -> np.ndarray | None:
    """For a graph of Kaldi's, the pdf of each transition id."""
    transitions = graph / TRANSITION_MODEL
    return pdf_of_transition(transitions) if transitions.exists() else None


class GraphSearch:
    def __init__(self, graph: Path) -> None:
        """The graph is loaded when it is needed, once for all acoustic scales."""
        self._graph = graph
        self._decoders: dict[tuple[float, int, float], Decoder] = {}

    def search(self, scores: np.ndarray, options: GraphOptions) -> Hypothesis[str]:
        """The best words for (frames, columns) log scores."""
        return self._decoder(options).decode(scores, options.acoustic_scale)

    def incremental(
        self, scores: Scores, options: GraphOptions, silence: Collection[int]
    ) -> IncrementalGraph:
        return IncrementalGraph(self._decoder(options), scores, options.acoustic_scale, silence)

    def _decoder(self, options: GraphOptions) -> Decoder:
        beam, active, _, penalty = options
        if (beam, active, penalty) not in self._decoders:
            pdfs = pdfs_of(self._graph)
            self._decoders[beam, active, penalty] = Decoder(
                self._graph, beam=beam, max_active=active, word_penalty=penalty, pdf_of_label=pdfs
            )
        return self._decoders[beam, active, penalty]


def search_with_kaldi(
    graph: Path, archive: Path, lattice: Path, first: GraphOptions, options: Sequence[GraphOptions]
) -> list[dict[str, Hypothesis[str]]]:
    """Make lattices of an archive under `first`, and try the `options` on them, as Kaldi does.

    `lattice-best-path` writes no scores, so these hypotheses have none.
    """
    lattices.generate(
        graph / TRANSITION_MODEL,
        graph / GRAPH_FILE,
        archive,
        lattice,
        acoustic_scale=first.acoustic_scale,
        beam=first.beam,
        max_active=first.max_active,
    )
    words = spoken_words(graph / WORDS_FILE)
    return [
        {
            utterance: Hypothesis([words[label] for label in labels if label in words], None, None)
            for utterance, labels in lattices.best_paths(lattice, o.acoustic_scale, o.word_penalty)
        }
        for o in options
    ]
