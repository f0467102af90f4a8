"""What stage 4, the transcriber and the aligner need of a trained recogniser."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.config import NetworkConfig
from pyspeech.experiment.final import open_final_of
from pyspeech.experiment.registry import find_system
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.inference.word_times import ForcedAligner
from pyspeech.search.hypothesis import Hypothesis

if TYPE_CHECKING:
    from pyspeech.search.lattice_search import LatticeSearch


class Recogniser(ABC):
    """A network, and the searches and the aligner that read its outputs."""

    runner: Runner

    @abstractmethod
    def search(self, outputs: Outputs) -> list[Hypothesis[str]]:
        """One utterance's best words, under each of the decoding settings it was opened with."""

    @abstractmethod
    def graph_scores(self, outputs: Outputs) -> Matrix:
        """What a graph is searched with, under the first of those settings."""

    @abstractmethod
    def aligner(self) -> ForcedAligner | None:
        """For the words that `search` gives, or else for transcripts. Not every model has one."""


class RecognitionTask(ABC):
    """The system of a task whose models give words is also one of these."""

    max_decoded_frames: int
    """Decoding holds a whole utterance's scores, so a longer one is refused."""

    @classmethod
    @abstractmethod
    def open_recogniser(
        cls, config: Any, folder: Path, searches: Sequence[Any], device: str
    ) -> Recogniser:
        """Load from a model's folder alone. With no `searches`, load only what alignment needs."""

    @classmethod
    @abstractmethod
    def chosen_search(cls, config: Any, folder: Path) -> Any:
        """The decoding settings in a model's folder, with the weights that were best on dev."""

    @classmethod
    @abstractmethod
    def open_lattice_search(cls, folder: Path, search: Any, device: str) -> "LatticeSearch":
        """The search through lattices that these settings give. It needs a graph."""


def find_recogniser(model: str | Path) -> tuple[type[RecognitionTask], NetworkConfig, Path]:
    """The task, the settings and the folder of a trained recogniser."""
    folder, config = open_final_of(NetworkConfig, model, "words")
    task: type = find_system(config.task)
    if not issubclass(task, RecognitionTask):
        raise UserError(f"{model} is a model of the task {config.task}, which gives no words")
    return task, config, folder
