"""The kinds of system that a recipe can build, and how a configuration names one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyspeech.configuration import validate
from pyspeech.errors import UserError
from pyspeech.settings import find_class
from pyspeech.tasks.settings import SETTINGS, Config
from pyspeech.tasks.system import System

TASKS = {
    "hybrid": "pyspeech.tasks.hybrid.system:HybridSystem",
    "asr": "pyspeech.tasks.asr.system:AsrSystem",
    "speaker": "pyspeech.tasks.speaker.system:SpeakerSystem",
    "events": "pyspeech.tasks.events.system:EventsSystem",
    "tts": "pyspeech.tasks.tts.system:TtsSystem",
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
