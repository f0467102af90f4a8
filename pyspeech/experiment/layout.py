"""An experiment, and where its files lie."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from pyspeech.storage import stamps

if TYPE_CHECKING:
    from pyspeech.experiment.config import Config

DATA = Path("data")
"""A recipe's data folder. Package code takes it from the experiment."""
LOCAL = DATA / "local"
"""Where stage 0 puts what is no data directory, such as `lexicon.txt` and `lm.arpa`."""
SETS = TRAIN, DEV, TEST = ("train", "dev", "test")
CONFIG_FILE, RESULTS_FILE, REPORT_FILE = ("config.yaml", "results.json", "report.html")
TALLIES_FILE = "tallies.json"
INFERENCE_STAMP = "4_infer.json"
SWEEP, FOLDS_PREFIX, DECODE = ("sweep", "folds-", "decode")
"""The folders in an experiment for `--sweep`, `--folds` and `--decode`."""
SHARED = "shared"
"""The experiment in which the stages run that all points, or all folds, share."""
_OLD = re.compile(r"\.old-\d+$")

C = TypeVar("C", bound="Config")


@dataclass(frozen=True)
class Experiment(Generic[C]):
    """Paths are relative to the recipe's folder, where every stage runs."""

    folder: Path
    config: C
    data: Path = DATA
    """The folder with a data directory for each set, and their features and targets."""

    @property
    def local(self) -> Path:
        """Where stage 0 puts what is no data directory, such as `lexicon.txt`."""
        return self.data / LOCAL.name

    @property
    def labelled(self) -> tuple[str, ...]:
        """The sets that training reads."""
        return (TRAIN, DEV, *self.config.more_dev_sets)

    @property
    def evaluated(self) -> tuple[str, ...]:
        """The sets of stages 4 and 5. The first is the one that weights are chosen on."""
        return self.config.evaluated

    @property
    def sets(self) -> tuple[str, ...]:
        return (TRAIN, *self.evaluated)

    @property
    def features(self) -> Path:
        """The folder of these features, with a data directory for each set."""
        settings = self.config.features
        name = "existing" if settings.extractor == "existing" else settings.kind
        return self.data / f"{name}-{stamps.digest(settings.fingerprint())[:8]}"

    @property
    def final(self) -> Path:
        return self.folder / "final"


def sweep_points(sweep: Path) -> list[Path]:
    """The experiments in a sweep's folder, less those that `--retrain true` moved aside."""
    return _in_natural_order(path for path in sweep.glob("*=*") if not _OLD.search(path.name))


def cross_validations(experiment: Path) -> list[Path]:
    """The folder that `--folds N` made in an experiment, for each N."""
    found = experiment.glob(f"{FOLDS_PREFIX}[0-9]*")
    return _in_natural_order(path for path in found if folds_of(path))


def folds_of(cross_validation: Path) -> list[Path]:
    """The experiment of each fold."""
    found = cross_validation.glob("fold-[0-9]*")
    return _in_natural_order(path for path in found if not _OLD.search(path.name))


def _in_natural_order(paths: Iterable[Path]) -> list[Path]:
    def key(path: Path) -> list[str | float]:
        parts = re.split(r"(\d+(?:\.\d+)?(?:e-\d+)?)", path.name)
        return [float(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(filter(Path.is_dir, paths), key=key)
