"""The folder of `--decode`: an experiment with one set, `test`, and another experiment's model."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pyspeech.experiment.layout import DATA, DEV, TEST, C, Experiment
from pyspeech.storage.records import Damaged, Format

_FORMAT = Format("decoding", 1)
_FILE_NAME = "decoding.json"


@dataclass(frozen=True)
class Origin:
    """What is decoded, and the features that the model takes."""

    source: str
    """The user's data directory."""
    features: str
    """The name of the trained experiment's features, from which that of its targets follows."""
    dimension: int | None

    @classmethod
    def read(cls, folder: Path) -> "Origin | None":
        try:
            return _FORMAT.read_as(folder / _FILE_NAME, cls)
        except (FileNotFoundError, Damaged):
            return None  # The next --decode writes it again.

    def write(self, folder: Path) -> None:
        _FORMAT.write(folder / _FILE_NAME, asdict(self))


@dataclass(frozen=True, kw_only=True)
class Decoding(Experiment[C]):
    origin: Origin
    dev_is_done: bool = False
    """List dev first, for a system whose `infer` passes over the set that it chose weights on."""

    @property
    def evaluated(self) -> tuple[str, ...]:
        return (DEV, TEST) if self.dev_is_done else (TEST,)

    @property
    def sets(self) -> tuple[str, ...]:
        return (TEST,)

    @property
    def features(self) -> Path:
        return self.data / self.origin.features


def with_decoding(experiment: Experiment[C]) -> Experiment[C]:
    """The experiment itself, unless `--decode` made its folder."""
    folder = experiment.folder
    if origin := Origin.read(folder):
        return Decoding(folder, experiment.config, folder / DATA, origin=origin)
    return experiment
