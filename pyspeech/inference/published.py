"""A published recogniser, given in place of an experiment: a folder, or a name on Hugging Face."""

import re
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.experiment.config import Config
from pyspeech.experiment.encoder_input import with_defaults
from pyspeech.experiment.registry import make_config
from pyspeech.pretrained import sources
from pyspeech.pretrained.descriptions import read_description

_WHISPER = "pyspeech.tasks.whisper.recognition:WhisperRecognition"
_CTC = "pyspeech.tasks.published.recognition:PublishedCtc"
_HUB_NAME = re.compile(r"(\w[\w.-]*)/\w[\w.-]*(@.+)?")


@dataclass(frozen=True)
class Published:
    task: str
    """Its `RecognitionTask`, as `module:Class`."""
    config: Config
    """The settings of an experiment that has such a model."""
    folder: Path


def is_published(model: Path) -> bool:
    """A mistyped path of an experiment is not looked for on the hub."""
    if model.exists():
        return (model / "config.json").is_file()
    name = _HUB_NAME.fullmatch(str(model))
    return name is not None and name[1] != "exp" and not Path(name[1]).exists()


def find_published(model: Path) -> Published:
    name = str(model)
    sources.require_transformers(f"{name}, as a published model,")
    folder = model if model.exists() else sources.locate(name).folder
    described = read_description(folder / "config.json", name)
    if described.get("model_type") == "whisper":
        settings = {"task": "whisper", "model": {"source": name}}
        return Published(_WHISPER, make_config(settings, name), folder)
    if any(kind.endswith("ForCTC") for kind in described.get("architectures") or ()):
        settings = with_defaults({"task": "asr", "model": {"name": "pretrained", "source": name}})
        return Published(_CTC, make_config(settings, name), folder)
    raise UserError(
        f"{name} is neither Whisper nor a model with a CTC layer, so it gives no words. "
        "Give one of those, or an experiment"
    )
