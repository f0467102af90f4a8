"""Recognition: the best word sequence through a decoding graph, ours or Kaldi's."""

from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.graphs.fst import Fst
from pyspeech.graphs.graph import BACKOFF, EPSILON, GRAPH_FILE, WORDS_FILE
from pyspeech.graphs.word_table import read_words
from pyspeech.lm.arpa import END, START
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.search.viterbi import GrowingPath, best_path, check_scores

_UNSPOKEN = {EPSILON, BACKOFF, START, END, "!sil", "<sil>", "<silence>"}


class Decoder:
    """A beam search through the HCLG.fst and words.txt of a folder.

    `beam` and `word_penalty` are costs on the language model's scale, in natural logarithms; a
    positive penalty gives fewer words. A graph of Kaldi's needs `pdf_of_label`, which holds the
    column of the log-likelihoods for each transition id. Its element 0 is not used.
    """

    def __init__(
        self,
        folder: Path,
        *,
        beam: float,
        max_active: int,
        word_penalty: float = 0.0,
        pdf_of_label: np.ndarray | None = None,
    ) -> None:
        if not (beam > 0 and max_active > 1):
            raise UserError(f"beam must exceed 0 and max_active 1, not {beam} and {max_active}")
        self._beam = beam
        self._max_active = max_active
        self._word_penalty = word_penalty
        graph, self._words = read_graph(folder, pdf_of_label)
        graph.arcs["cost"][graph.arcs["output"] != 0] += word_penalty
        self._states = int(graph.arcs["input"].max(initial=0))
        self._graph = graph.to_openfst()

    def decode(self, log_likelihoods: np.ndarray, acoustic_scale: float) -> Hypothesis[str]:
        """Recognise (frames, states) scores, by the best unfinished path if none finishes."""
        if not len(log_likelihoods):
            return Hypothesis([], 0.0)
        check_scores(log_likelihoods, self._states)
        scaled = acoustic_scale * log_likelihoods
        path, _ = best_path(self._graph, scaled, self._beam, self._max_active)
        assert path.acoustic_score is not None and path.language_score is not None
        return Hypothesis(
            [self._words[label] for label in path.symbols],
            path.acoustic_score / acoustic_scale,
            path.language_score + self._word_penalty * len(path.symbols),
        )

    def growing_path(self) -> GrowingPath:
        return GrowingPath(self._graph, self._states, self._beam, self._max_active)

    def word(self, label: int) -> str:
        return self._words[label]


def read_graph(folder: Path, pdf_of_label: np.ndarray | None) -> tuple[Fst, dict[int, str]]:
    """A graph that reads columns of the scores and outputs only spoken words, and those words."""
    path = folder / GRAPH_FILE
    graph = Fst.read(path)
    if graph.start < 0:
        raise UserError(f"{path}: the graph is empty; build it again")
    words, named = spoken_words(folder / WORDS_FILE), read_words(folder / WORDS_FILE).keys()
    inputs, outputs = graph.arcs["input"], graph.arcs["output"]
    if unnamed := set(np.unique(outputs[outputs != 0]).tolist()) - named:
        raise UserError(
            f"{folder / WORDS_FILE}: no word has the graph's label {min(unnamed)}; "
            f"use the {WORDS_FILE} that was made with {path}"
        )
    outputs[np.isin(outputs, list(named - words.keys()))] = 0
    if pdf_of_label is not None:
        if inputs.max(initial=0) >= len(pdf_of_label):
            raise UserError(
                f"{path} has transition id {inputs.max()}, but the model's ids end at "
                f"{len(pdf_of_label) - 1}; use the graph that was built for this model"
            )
        inputs[:] = np.where(inputs > 0, pdf_of_label[inputs] + 1, 0)
    return graph, words


def spoken_words(path: Path) -> dict[int, str]:
    """The words of a words.txt by their labels, without silence and the graph's own symbols."""
    words = read_words(path)
    return {label: word for label, word in words.items() if word.lower() not in _UNSPOKEN}
