"""A trained hybrid, with the graph search and the aligner that read its log-likelihoods."""

from collections.abc import Sequence
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.inference.recogniser import Recogniser
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.search.graph_search import GraphSearch
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.tasks.base.recognition.graph_files import GRAPH
from pyspeech.tasks.base.recognition.settings import SearchSettings
from pyspeech.tasks.hybrid.aligner import HybridAligner
from pyspeech.tasks.hybrid.settings import HybridConfig


class HybridRecogniser(Recogniser):
    def __init__(
        self, config: HybridConfig, folder: Path, searches: Sequence[SearchSettings], runner: Runner
    ) -> None:
        if searches and not (folder / GRAPH).exists():
            raise UserError(f"{folder} has no graph; run stage 4 with --set decode.graph=DIR")
        self.runner, self._config, self._folder = runner, config, folder
        self._options = [search.graph_options for search in searches]
        self._graph = GraphSearch(folder / GRAPH)

    def search(self, outputs: Outputs) -> list[Hypothesis[str]]:
        return [self._graph.search(self.graph_scores(outputs), each) for each in self._options]

    def graph_scores(self, outputs: Outputs) -> Matrix:
        return outputs["log_likelihoods"]

    def aligner(self) -> HybridAligner | None:
        # Kaldi's states come with neither their tree nor a lexicon.
        imported = self._config.targets.alignments
        return None if imported else HybridAligner(self._config, self._folder)
