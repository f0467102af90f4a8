"""`final/`: a trained model's folder, which says what it is."""

from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.stored import Format
from pyspeech.tasks import make_config
from pyspeech.tasks.settings import Config

MODEL = Format("model", 1)
MODEL_FILE = "model.json"
WEIGHTS_FILE = "model.pt"


def open_final(path: Path) -> tuple[Path, Config]:
    """Find a model's folder at or in `path`, and read the settings that it was trained with."""
    for folder in (path, path / "final"):
        if (folder / MODEL_FILE).is_file():
            return folder, make_config(MODEL.read(folder / MODEL_FILE)["config"], folder)
    raise UserError(f"{path} is not a trained model: give an experiment, or its folder final")
