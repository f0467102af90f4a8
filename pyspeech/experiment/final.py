"""`final/`: a trained model's folder, which says what it is."""

from pathlib import Path
from typing import Any, TypeVar

from pyspeech.errors import UserError
from pyspeech.experiment.config import Config
from pyspeech.experiment.registry import make_config
from pyspeech.storage.records import Damaged, Format

MODEL = Format("model", 1)
MODEL_FILE = "model.json"
WEIGHTS_FILE = "model.pt"

C = TypeVar("C", bound=Config)


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        if not isinstance(settings := MODEL.read(path).get("config"), dict):
            raise MODEL.damaged(path, "it holds no settings")
    except Damaged as error:
        raise Damaged(
            f"{error}. Copy the model again, or delete this file and run its recipe with --stage 3"
        ) from None
    return settings


def open_final(path: Path) -> tuple[Path, Config]:
    """Find a model's folder at or in `path`, and read the settings that it was trained with."""
    for folder in (path, path / "final"):
        if (folder / MODEL_FILE).is_file():
            return folder, make_config(_read_settings(folder / MODEL_FILE), folder)
    raise UserError(f"{path} is not a trained model: give an experiment, or its folder final")


def open_final_of(kind: type[C], path: str | Path, gives: str) -> tuple[Path, C]:
    """The same for a model of one kind, which `gives` words, say, as no other does."""
    folder, config = open_final(Path(path))
    if not isinstance(config, kind):
        raise UserError(f"{path} is a model of the task {config.task}, which gives no {gives}")
    return folder, config
