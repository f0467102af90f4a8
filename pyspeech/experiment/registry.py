"""The tasks by name, and reading the settings that name one."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspeech.configuration import override, read_yaml, validate
from pyspeech.errors import UserError
from pyspeech.experiment.config import SETTINGS, Config
from pyspeech.experiment.decoding import with_decoding
from pyspeech.experiment.layout import CONFIG_FILE, DATA, Experiment
from pyspeech.experiment.system import System
from pyspeech.settings import Settings, find_class
from pyspeech.storage import stamps

TASKS = {
    "hybrid": "pyspeech.tasks.hybrid.system:HybridSystem",
    "asr": "pyspeech.tasks.asr.system:AsrSystem",
    "speaker": "pyspeech.tasks.speaker.system:SpeakerSystem",
    "events": "pyspeech.tasks.events.system:EventsSystem",
    "tts": "pyspeech.tasks.tts.system:TtsSystem",
    "whisper": "pyspeech.tasks.whisper.system:WhisperSystem",
}


def find_system(task: object) -> type[System[Any]]:
    try:
        return find_class(task, TASKS, System)  # type: ignore[type-abstract]
    except ValueError as error:
        raise UserError(f"task: {error}") from None


def make_config(values: Mapping[str, Any], source: object, caller: Path | None = None) -> Config:
    """Migrate values to the current version, and check them against their task's settings."""
    given = dict(values)
    # A file without a version, such as a copied recipe's, is of version 1 in every release.
    version = given.pop("version", 1)
    if type(version) is not int or version < 1:
        raise UserError(f"{source}: version: should be a whole number from 1, not {version!r}")
    named = {"task": "hybrid", **SETTINGS.upgrade(given, version, source)}
    config: Config = validate(find_system(named["task"]).config_class, named, source, caller)
    return config


def open_experiment(
    folder: Path, data: Path = DATA, overrides: Sequence[str] = ()
) -> Experiment[Any]:
    """An experiment with its stored settings, and any overrides of the form `a.b=value`."""
    path = folder / CONFIG_FILE
    if not path.exists():
        raise UserError(f"{path} is missing; run.sh writes it before the first stage")
    values = read_yaml(path)
    for assignment in overrides:
        values = override(values, assignment)
    return with_decoding(Experiment(folder, make_config(values, path), data))


def own_code(config: Config) -> dict[str, str]:
    """A fingerprint of each module of the user's own that defines the task or a network."""
    classes = (find_system(config.task), *_classes_chosen_by_name(config))
    own = [kind for kind in classes if kind.__module__.partition(".")[0] != "pyspeech"]
    return {kind.__module__: stamps.digest_files([Path(inspect.getfile(kind))]) for kind in own}


def _classes_chosen_by_name(settings: Settings) -> Iterator[type]:
    for _, value in settings:
        for group in value if isinstance(value, tuple | list) else (value,):
            if isinstance(group, Settings):
                yield from [type(group)] if "name" in type(group).model_fields else ()
                yield from _classes_chosen_by_name(group)
