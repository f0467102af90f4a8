"""A trained hybrid, with the graph search and the aligner that read its log-likelihoods."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.graphs.states import States
from pyspeech.inference.recogniser import StreamingRecogniser
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.search.graph_search import GraphSearch
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.search.incremental import IncrementalSearch
from pyspeech.tasks.base.recognition.graph_files import GRAPH
from pyspeech.tasks.base.recognition.settings import SearchSettings
from pyspeech.tasks.hybrid.aligner import HybridAligner
from pyspeech.tasks.hybrid.settings import HybridConfig


class HybridRecogniser(StreamingRecogniser):
    def __init__(
        self, config: HybridConfig, folder: Path, searches: Sequence[SearchSettings], runner: Runner
    ) -> None:
        if searches and not (folder / GRAPH).exists():
            raise UserError(f"{folder} has no graph; run stage 4 with --set decode.graph=DIR")
        self.runner, self._config, self._folder = runner, config, folder
        self._options = [search.graph_options for search in searches]
        self._graph = GraphSearch(folder / GRAPH)
        self.frames_per_output = config.frames_per_label * config.input.skip

    def search(self, outputs: Outputs) -> list[Hypothesis[str]]:
        return [self._graph.search(self.graph_scores(outputs), each) for each in self._options]

    def graph_scores(self, outputs: Outputs) -> Matrix:
        return outputs["log_likelihoods"]

    def aligner(self) -> HybridAligner | None:
        # Kaldi's states come with neither their tree nor a lexicon.
        imported = self._config.targets.alignments
        return None if imported else HybridAligner(self._config, self._folder)

    def streaming_obstacle(self) -> str | None:
        if self._config.targets.alignments:
            return "its imported alignments do not say which states are silence"
        return None

    @cached_property
    def _silence(self) -> tuple[int, ...]:
        return States.read(self._folder / States.FILE).silence

    def incremental_search(self) -> IncrementalSearch:
        return self._graph.incremental(self.graph_scores, self._options[0], self._silence)
