"""From one utterance's input to its words, by whichever search the settings name."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch

from pyspeech.data.inputs import Matrix
from pyspeech.experiment.final import WEIGHTS_FILE, open_final
from pyspeech.search import attention_search, ctc_search
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.asr.settings import AsrConfig, DecodeSettings
from pyspeech.tasks.recognition.graph_search import GraphSearch
from pyspeech.tokens.vocabulary import Vocabulary


class Search:
    """A model's folder, with the members of its ensemble, ready to recognise."""

    def __init__(self, config: AsrConfig, folder: Path, searches: Sequence[DecodeSettings]) -> None:
        self._searches, self._vocabulary = searches, Vocabulary.read(folder)
        self._models = [AsrModel.load(folder / WEIGHTS_FILE, config)]
        for member in sorted(folder.glob("ensemble/*")):
            _, settings = open_final(member)
            assert isinstance(settings, AsrConfig)
            self._models.append(AsrModel.load(member / WEIGHTS_FILE, settings))
        self._graph = GraphSearch(folder, searches) if searches[0].search == "graph" else None

    @torch.inference_mode()
    def __call__(self, inputs: Matrix) -> list[list[str]]:
        encoded = [(model, model.memory_of(inputs)) for model in self._models]
        posteriors = [m.ctc_log_probs(memory).numpy() for m, memory in encoded if m.ctc is not None]
        ctc = ctc_search.average_posteriors(posteriors) if posteriors else None
        return [self._words(search, encoded, ctc) for search in self._searches]

    def _words(
        self,
        search: DecodeSettings,
        encoded: Sequence[tuple[AsrModel, torch.Tensor]],
        ctc: Matrix | None,
    ) -> list[str]:
        if ctc is not None:
            ctc = ctc_search.with_blank_prior(ctc, search.blank_priors[0])
        decoders = [(m.decoder, memory) for m, memory in encoded if m.decoder is not None]
        if decoders and search.search in ("greedy", "beam"):
            greedy = search.search == "greedy"
            tokens = attention_search.beam_search(
                decoders,
                ctc,
                beam=1 if greedy else search.hypotheses,
                ctc_weight=0.0 if greedy else search.ctc_weights[0],
                max_length=math.ceil(search.max_length_ratio * len(decoders[0][1])),
                token_bonus=0.0 if greedy else search.token_bonuses[0],
            )
            return self._vocabulary.decode(tokens)
        assert ctc is not None
        if self._graph:
            return self._graph.words(ctc, search)
        if search.search == "prefix_beam":
            return self._vocabulary.decode(ctc_search.prefix_beam(ctc, search.hypotheses))
        return self._vocabulary.decode(ctc_search.greedy(ctc))
