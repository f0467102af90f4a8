"""Recognition through lattices: the first pass, rescoring, n-best lists and confidences."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.graphs.graph import WORDS_FILE
from pyspeech.lm.model import NgramModel
from pyspeech.search import confidence
from pyspeech.search.graph_decoder import read_graph, spoken_words
from pyspeech.search.graph_search import GraphOptions, pdfs_of
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.search.lattice import Lattice, labels_of
from pyspeech.search.lattice_decoder import LatticeDecoder
from pyspeech.search.neural_rescoring import NeuralRescorer
from pyspeech.search.rescoring import NgramRescorer, Phrases
from pyspeech.search.second_pass import NEURAL_MODEL, NGRAM_MODEL, SecondPass, Weights
from pyspeech.tokens.typed_text import find_words


class Decoded(NamedTuple):
    """An utterance's lattice, and what the rescoring passes have made of it so far."""

    first_pass: Lattice
    rescored: Lattice


class LatticeSearch:
    """Each of the graph and the rescoring models is loaded when it is first needed."""

    def __init__(
        self, model: Path, graph: Path, options: GraphOptions, lattice_beam: float, device: str
    ) -> None:
        self._model, self._graph, self._device = model, graph, device
        self._options, self._lattice_beam = options, lattice_beam
        self._phrases: Phrases | None = None
        self.words = spoken_words(graph / WORDS_FILE)
        self.first_weights = Weights(options.acoustic_scale, options.word_penalty)
        self.second_pass = SecondPass.read(model)

    @cached_property
    def labels(self) -> dict[str, int]:
        return {word: label for label, word in self.words.items()}

    @cached_property
    def _decoder(self) -> LatticeDecoder:
        graph, _ = read_graph(self._graph, pdfs_of(self._graph))
        beam, max_active, _, _ = self._options
        return LatticeDecoder(
            graph, beam=beam, max_active=max_active, lattice_beam=self._lattice_beam
        )

    @cached_property
    def _ngram(self) -> NgramRescorer:
        return NgramRescorer(NgramModel.read(self._model / NGRAM_MODEL), self.words)

    @cached_property
    def _neural(self) -> NeuralRescorer:
        from pyspeech.search.neural_lm import NeuralLm

        model = NeuralLm(self._model / NEURAL_MODEL, self._device)
        return NeuralRescorer(model.costs, self.words, self.second_pass.neural_hypotheses)

    @property
    def _last_weights(self) -> Weights:
        return self.second_pass.neural or self.second_pass.ngram or self.first_weights

    def favour(self, phrases: Sequence[str], bonus: float) -> None:
        """Reward each word of these phrases, which are text as people type it."""
        found = [find_words(phrase, self.labels.__contains__) for phrase in phrases]
        if lacking := [word.typed for words in found for word in words if not word.known]:
            raise UserError(
                f"the model's graph lacks these words of the phrases: {some(lacking)}; leave them "
                "out, or list them in a file, and run stage 4 again with --set decode.lexicon=FILE"
            )
        if not all(found):
            raise UserError(f"the phrase {phrases[found.index([])]!r} has no words")
        labels = [[self.labels[word.known or ""] for word in words] for words in found]
        self._phrases = Phrases(labels, bonus)

    def search(self, scores: np.ndarray, nbest: int = 0) -> Hypothesis[str]:
        """The best words for (frames, columns) log scores, after all passes."""
        return self.hypothesis(self.all_passes(scores), nbest)

    def all_passes(self, scores: np.ndarray) -> Decoded:
        rescored = first_pass = self.decode(scores)
        if self.second_pass.ngram:
            rescored = self.ngram_pass(rescored)
        if self.second_pass.neural:
            rescored = self.neural_pass(rescored)
        return Decoded(first_pass, rescored)

    def decode(self, scores: np.ndarray) -> Lattice:
        scale, penalty, _, _ = self.first_weights
        lattice = self._decoder.decode(scores, scale, penalty)
        if self._phrases:
            # A second search, which rewards their words anywhere, keeps the phrases in the beam.
            costs = np.full(self._decoder.labels, penalty)
            costs[np.isin(np.arange(len(costs)), self._phrases.labels)] -= self._phrases.bonus
            steered = self._decoder.decode(scores, scale, costs)
            lattice = lattice.union(steered) if steered.frames[-1] else lattice
            lattice = self._phrases(lattice, self.first_weights)
            lattice = lattice.pruned(self.first_weights, self._lattice_beam)
        return lattice

    def ngram_pass(self, lattice: Lattice) -> Lattice:
        # Histories are ranked under fixed weights, so that dev's lattices serve for any others.
        weights = self.first_weights._replace(ngram_weight=0.5)
        return self._ngram(lattice, weights).pruned(weights, np.inf)

    def neural_pass(self, lattice: Lattice) -> Lattice:
        return self._neural(lattice, self.second_pass.ngram or self.first_weights)

    def spell(self, path: np.ndarray) -> list[str]:
        return [self.words[label] for label in labels_of(path)]

    def evidence(self, decoded: Decoded) -> tuple[list[str], np.ndarray]:
        """The best words, and the features of their confidences."""
        path = decoded.rescored.best_path(self._last_weights)
        first, last = (
            (decoded.first_pass, self.first_weights),
            (decoded.rescored, self._last_weights),
        )
        return self.spell(path), confidence.evidence(path, first, last)

    def hypothesis(self, decoded: Decoded, nbest: int = 0) -> Hypothesis[str]:
        """The best words, with confidences if the model is calibrated, and `nbest` sentences."""
        lattice, weights = decoded.rescored, self._last_weights
        paths = lattice.nbest(weights, nbest) if nbest > 1 else [lattice.best_path(weights)]
        found = [
            Hypothesis(
                self.spell(path),
                -float(path["acoustic"].sum(dtype=float)),
                -float(weights.language_costs(path).sum()),
                list(map(tuple, lattice.spans(path[path["word"] > 0]).tolist())),
                score=-float(weights.costs(path).sum()),
            )
            for path in paths
        ]
        calibration = self.second_pass.calibration
        sure = calibration(self.evidence(decoded)[1]).tolist() if calibration else None
        return replace(found[0], confidences=sure, nbest=found[:nbest])
