"""A trained end-to-end model, with whichever search its settings name."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.inference.exported import is_exported, open_exported, read_joiner
from pyspeech.inference.recogniser import StreamingRecogniser
from pyspeech.inference.runner import Outputs
from pyspeech.search import ctc_search
from pyspeech.search.graph_search import GraphSearch
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.search.incremental import IncrementalCtc, IncrementalSearch, IncrementalTransducer
from pyspeech.search.transducer_search import TransducerSearch, transducer_search
from pyspeech.tasks.asr.aligner import CtcAligner
from pyspeech.tasks.asr.settings import AsrConfig, DecodeSettings
from pyspeech.tasks.base.recognition.graph_files import GRAPH, read_added_lexicon
from pyspeech.tokens.vocabulary import Vocabulary


class AsrRecogniser(StreamingRecogniser):
    def __init__(
        self, config: AsrConfig, folder: Path, searches: Sequence[DecodeSettings], device: str
    ) -> None:
        self._config, self._folder, self._searches = config, folder, searches
        self._vocabulary = Vocabulary.read(folder).with_words(read_added_lexicon(folder))
        if is_exported(folder):
            self.runner = open_exported(folder, device)
            self._joiner = read_joiner(folder) if config.transducer else None
        else:
            from pyspeech.tasks.asr.model import Ensemble

            self._ensemble = Ensemble.load(config, folder, device, members=bool(searches))
            self.runner = self._ensemble.runner
            self._joiner = self._ensemble.first.joiner() if config.transducer else None
        has_graph = any(search.search == "graph" for search in searches)
        self._graph = GraphSearch(folder / GRAPH) if has_graph else None
        self.frames_per_output = config.model.subsampling * config.input.skip

    def aligner(self) -> CtcAligner | None:
        if not self._config.has_ctc:
            return None
        # Only a graph turns phones into words, and the phone B is not the word B.
        as_words = bool(self._graph or not self._searches)
        vocabulary = self._vocabulary if as_words else replace(self._vocabulary, lexicon=None)
        return CtcAligner(self._config, vocabulary, self._folder / GRAPH)

    def search(self, outputs: Outputs) -> list[Hypothesis[str]]:
        ctc = _ctc_scores(outputs)
        return [self._search(search, outputs, ctc) for search in self._searches]

    def graph_scores(self, outputs: Outputs) -> Matrix:
        ctc = _ctc_scores(outputs)
        assert ctc is not None
        return ctc_search.with_blank_prior(ctc, self._searches[0].blank_priors[0])

    def streaming_obstacle(self) -> str | None:
        if self._searches[0].ensemble:
            return "it is an ensemble"
        return None if self._config.has_ctc else "it has only an attention decoder"

    def incremental_search(self) -> IncrementalSearch:
        search, spell = self._searches[0], self._vocabulary.decode
        if self._graph:
            silence = [ctc_search.BLANK]
            return self._graph.incremental(self.graph_scores, search.graph_options, silence)
        if self._joiner and search.uses_decoder:
            greedy = TransducerSearch(self._joiner, 1, search.blank_priors[0])
            return IncrementalTransducer(greedy, itemgetter("joiner_input.0"), spell)
        return IncrementalCtc(self.graph_scores, spell)

    def _search(
        self, search: DecodeSettings, outputs: Outputs, ctc: Matrix | None
    ) -> Hypothesis[str]:
        if ctc is not None:
            ctc = ctc_search.with_blank_prior(ctc, search.blank_priors[0])
        if self._joiner and search.uses_decoder:
            beam = 1 if search.search == "greedy" else search.hypotheses
            frames, prior = outputs["joiner_input.0"], search.blank_priors[0]
            found = transducer_search(self._joiner, frames, beam, prior)
        elif self._config.decoder and search.uses_decoder:
            from pyspeech.search import attention_search  # Only this search needs torch.

            greedy, decoders = search.search == "greedy", self._ensemble.decoders(outputs)
            found = attention_search.beam_search(
                decoders,
                ctc,
                beam=1 if greedy else search.hypotheses,
                ctc_weight=0.0 if greedy else search.ctc_weights[0],
                max_length=math.ceil(search.max_length_ratio * len(decoders[0][1])),
                token_bonus=0.0 if greedy else search.token_bonuses[0],
            )
        else:
            assert ctc is not None
            if self._graph:
                return self._graph.search(ctc, search.graph_options)
            summed = search.search == "prefix_beam"
            found = (
                ctc_search.prefix_beam(ctc, search.hypotheses) if summed else ctc_search.greedy(ctc)
            )
        return found.as_words(self._vocabulary.decode(found.symbols))


def _ctc_scores(outputs: Outputs) -> Matrix | None:
    members = [each for name, each in outputs.items() if name.startswith("log_probs.")]
    return ctc_search.average_posteriors(members) if members else None
