"""Where a published model comes from, and the copy of it that jobs read without a network."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo

from pyspeech.errors import UserError, first_line
from pyspeech.storage import atomic, locks, stamps
from pyspeech.storage.records import Format

log = logging.getLogger(__name__)

FORMAT = Format("pretrained source", 1)
SOURCE_FILE = "source.json"
CACHE = "pretrained"
"""The name, within a recipe's data folder, of the folder that keeps fetched models."""

OFFLINE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
"""For every `from_pretrained`: no network, and no code from the model's repository."""

_DESCRIPTIONS = ("*.json", "*.txt", "*.model")
# Transformers opens the older form with torch's `weights_only`, which runs no code.
# The patterns leave out variants such as model.fp32.safetensors, which it would not read.
_WEIGHTS = (
    ("model.safetensors", "model-*.safetensors"),
    ("pytorch_model.bin", "pytorch_model-*.bin"),
)


def _find_folder(name: str, info: ValidationInfo) -> str:
    """A folder is looked for as any input is. Any other name is the hub's."""
    for base in (info.context["caller"], Path.cwd()) if info.context else ():
        if (folder := base / Path(name).expanduser()).is_dir():
            return str(folder.resolve())
    return name


ModelName = Annotated[str, Field(min_length=1), AfterValidator(_find_folder)]
"""A setting that names a model: a folder, or `OWNER/MODEL[@REVISION]` on Hugging Face."""


@dataclass(frozen=True)
class Source:
    """A model's files on this machine."""

    name: str
    revision: str
    """The hub's commit, or a fingerprint of a folder's files."""
    folder: Path

    @classmethod
    def read(cls, folder: Path) -> "Source":
        record = FORMAT.read(folder / SOURCE_FILE)
        return cls(record["name"], record["revision"], folder)

    def copy_to(self, folder: Path, *, weights: bool = True) -> "Source":
        """Copy the model's files, never its code, with a record of where they came from."""
        with atomic.building(folder) as new:
            for path in _model_files(self.folder, weights):
                shutil.copyfile(path, new / path.name)
            FORMAT.write(new / SOURCE_FILE, {"name": self.name, "revision": self.revision})
        return Source(self.name, self.revision, folder)


def require_transformers(work: str = "a pretrained model") -> None:
    if not find_spec("transformers"):
        raise UserError(f"{work} needs transformers: pip install 'pyspeech[pretrained]'")


def locate(name: str) -> Source:
    """A folder as it is, or a hub's `OWNER/MODEL[@REVISION]` in Hugging Face's cache."""
    require_transformers()
    if (folder := Path(name)).is_dir():
        _check(name, folder)
        return Source(name, stamps.digest_files(_model_files(folder)), folder)
    if name.startswith(("/", ".", "~")):
        raise UserError(f"{name} is not a folder; give a model's folder, or OWNER/MODEL")
    folder = _download(name)
    _check(name, folder)
    return Source(name, folder.name, folder)


def kept_folder(name: str, cache: Path) -> Path:
    """Where `fetch` keeps a model. It is another place once a folder's files have changed."""
    if Path(name).is_absolute() and not Path(name).is_dir():
        # The folder has moved, or this is a compute node that cannot see it.
        records = sorted(cache.glob(f"*/{SOURCE_FILE}"), key=lambda path: -path.stat().st_mtime)
        for record in records:
            if Source.read(record.parent).name == name:
                return record.parent
    dates = stamps.digest_dates(_model_files(Path(name)))
    return cache / f"{Path(name).name}-{stamps.digest([name, dates])[:8]}"


def fetch(name: str, cache: Path) -> Source:
    """Copy a model under `cache`, once. Call this before submitting jobs, which may be offline."""
    folder = kept_folder(name, cache)
    if not (folder / SOURCE_FILE).exists():
        with locks.waiting_for(cache):
            if not (folder / SOURCE_FILE).exists():
                log.info("Fetching %s into %s", name, folder)
                locate(name).copy_to(folder)
    return Source.read(folder)


@contextmanager
def quiet(*, warnings: bool = True) -> Iterator[None]:
    """Keep Transformers' progress bars, and perhaps its warnings, out of logs and transcripts."""
    from transformers.utils import logging as their_logging

    switches: Any = their_logging
    shown, verbosity = switches.is_progress_bar_enabled(), switches.get_verbosity()
    switches.disable_progress_bar()
    if not warnings:
        switches.set_verbosity_error()
    try:
        yield
    finally:
        switches.set_verbosity(verbosity)
        if shown:
            switches.enable_progress_bar()


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    try:
        for weights in _WEIGHTS:
            with quiet():
                place = snapshot_download(
                    repository,
                    revision=revision or None,
                    allow_patterns=[*_DESCRIPTIONS, *weights],
                    ignore_patterns=["*/*"],
                )
            if _matching(Path(place), weights):
                break
    except Exception as error:  # The hub's errors and those of its HTTP client share no class.
        raise UserError(
            f"{name} is not a folder, and could not be fetched from Hugging Face "
            f"({first_line(error)}). Check the name. Without a network, fetch the model elsewhere "
            "with `hf download NAME --local-dir FOLDER`, and give that folder"
        ) from error
    return Path(place)


def _model_files(folder: Path, weights: bool = True) -> list[Path]:
    described = _matching(folder, _DESCRIPTIONS)
    held = _weight_files(folder) if weights else []
    return sorted(path for path in [*described, *held] if path.name != SOURCE_FILE)


def _weight_files(folder: Path) -> list[Path]:
    return next(filter(None, (_matching(folder, patterns) for patterns in _WEIGHTS)), [])


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern) if path.is_file()]


def _check(name: str, folder: Path) -> None:
    if not ((folder / "config.json").is_file() and _weight_files(folder)):
        raise UserError(
            f"{name} is not a model that Transformers saved: it needs a config.json and weights"
        )
