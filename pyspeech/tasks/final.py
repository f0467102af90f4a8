"""`final/`: a trained model's folder, which says what it is."""

from pathlib import Path
from typing import TypeVar

from pyspeech.errors import UserError
from pyspeech.stored import Format
from pyspeech.tasks import make_config
from pyspeech.tasks.settings import Config

MODEL = Format("model", 1)
MODEL_FILE = "model.json"
WEIGHTS_FILE = "model.pt"

C = TypeVar("C", bound=Config)


def open_final(path: Path) -> tuple[Path, Config]:
    """Find a model's folder at or in `path`, and read the settings that it was trained with."""
    for folder in (path, path / "final"):
        if (folder / MODEL_FILE).is_file():
            return folder, make_config(MODEL.read(folder / MODEL_FILE)["config"], folder)
    raise UserError(f"{path} is not a trained model: give an experiment, or its folder final")


def open_final_of(kind: type[C], path: str | Path, gives: str) -> tuple[Path, C]:
    """The same for a model of one kind, which `gives` words, say, as no other does."""
    folder, config = open_final(Path(path))
    if not isinstance(config, kind):
        raise UserError(f"{path} is a model of the task {config.task}, which gives no {gives}")
    return folder, config
