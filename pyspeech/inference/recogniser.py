"""What stage 4, the transcriber and the aligner need of a trained recogniser."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import Matrix
from pyspeech.data.settings import InputSettings
from pyspeech.errors import UserError
from pyspeech.experiment.final import open_final
from pyspeech.experiment.registry import find_system
from pyspeech.features.recording import Recording
from pyspeech.features.settings import FeatureSettings
from pyspeech.graphs.alignment import Span
from pyspeech.inference.published import find_published, is_published
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.inference.transcript import Timing
from pyspeech.inference.word_times import ForcedAligner, Loud
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.search.incremental import IncrementalSearch
from pyspeech.settings import find_class

if TYPE_CHECKING:
    from pyspeech.search.lattice_search import LatticeSearch


class WordTimer(Protocol):
    """It finds the times of the words that a search gave. A `ForcedAligner` is one."""

    timing: Timing

    def align(
        self, words: Sequence[str], outputs: Outputs, loud: Loud
    ) -> list[list[Span]] | None: ...


class InputConfig(Protocol):
    """The settings that say how a recogniser's input is made from audio."""

    @property
    def features(self) -> FeatureSettings: ...

    @property
    def input(self) -> InputSettings: ...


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

    def word_timer(self) -> WordTimer | None:
        """Ask for it before the runner runs."""
        return self.aligner()


class StreamingRecogniser(Recogniser):
    """One whose search can also take the network's output as it comes."""

    frames_per_output: int
    """Frames of features for each frame of the network's output."""

    @abstractmethod
    def streaming_obstacle(self) -> str | None:
        """Why this model's search cannot, if there is a reason."""

    @abstractmethod
    def incremental_search(self) -> IncrementalSearch:
        """A new search, under the first of the decoding settings."""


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

    @classmethod
    def in_language(cls, search: Any, language: str) -> Any:
        """These decoding settings, for speech in a given language."""
        raise UserError("only Whisper can be told a language; leave it out for this model")

    @classmethod
    def cmvn_prior(cls, folder: Path) -> CmvnPrior | None:
        return CmvnPrior.read(folder)

    @classmethod
    def own_pieces(cls, folder: Path, audio: Recording, channel: int) -> list[Recording] | None:
        """The pieces in which a clip is decoded, if the front end's own do not suit the model."""
        return None


@dataclass(frozen=True)
class Decoding:
    """The decoding settings of a `PublishedTask`."""

    language: str | None = None
    uses_lattices = False


class PublishedTask(RecognitionTask):
    """For models that come with their own features and search, and have no graph."""

    @classmethod
    def chosen_search(cls, config: Any, folder: Path) -> Decoding:
        return Decoding()

    @classmethod
    def open_lattice_search(cls, folder: Path, search: Any, device: str) -> "LatticeSearch":
        raise UserError(
            "n-best lists and phrases need a graph, which Whisper and published CTC models lack; "
            "leave them out, or give a hybrid or end-to-end experiment"
        )

    @classmethod
    def cmvn_prior(cls, folder: Path) -> None:
        return None


def find_recogniser(model: str | Path) -> tuple[type[RecognitionTask], InputConfig, Path]:
    """The task, the settings and the folder of a trained recogniser, or of a published one."""
    task: type
    config: Any
    if is_published(Path(model)):
        found = find_published(Path(model))
        task, config, folder = find_class(found.task, {}, object), found.config, found.folder
    else:
        folder, config = open_final(Path(model))
        task = find_system(config.task)
    if not issubclass(task, RecognitionTask):
        raise UserError(f"{model} is a model of the task {config.task}, which gives no words")
    return task, config, folder
