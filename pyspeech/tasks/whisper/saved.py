"""A Whisper model on disk: as it was published, or in an experiment's `final/`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from pyspeech.experiment.final import MODEL_FILE
from pyspeech.storage.records import Format
from pyspeech.tasks.whisper.settings import WINDOW_FRAMES

TRANSFORMERS = "transformers"
"""The folder in `final/` that Transformers loads."""
_FORMAT, _FILE_NAME = Format("whisper model", 1), "whisper.json"


@dataclass(frozen=True)
class Tuning:
    """What `final/` holds besides the model's own files."""

    source: str
    revision: str
    padding_states: int | None
    """None if no iteration beat the published model, which is then run as published."""
    longest_frames: int
    """Of the longest utterance that it learned from."""

    def write(self, final: Path) -> None:
        _FORMAT.write(final / _FILE_NAME, asdict(self))


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    name: str
    padding_states: int | None = None
    """None for a model that is run as published."""
    longest_frames: int = WINDOW_FRAMES

    @classmethod
    def at(cls, folder: Path, name: str | None = None) -> Self:
        """From `final/`, or from the folder of a published model of this `name`."""
        if not (folder / MODEL_FILE).exists():
            return cls(folder, name or str(folder))
        tuning = _FORMAT.read_as(folder / _FILE_NAME, Tuning)
        own = folder / TRANSFORMERS
        return cls(own, str(own), tuning.padding_states, tuning.longest_frames)
