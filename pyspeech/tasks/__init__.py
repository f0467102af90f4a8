"""The kinds of system that a recipe can build, and how a configuration names one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyspeech.configuration import validate
from pyspeech.errors import UserError
from pyspeech.settings import find_class
from pyspeech.tasks.settings import VERSION, Config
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
    """Check values against the settings of the task that they name."""
    named = {"task": "hybrid", **values}
    if isinstance(version := named.get("version"), int) and version > VERSION:
        raise UserError(
            f"{source}: settings of version {version}, but this pyspeech reads version {VERSION}; "
            "upgrade pyspeech"
        )
    config: Config = validate(find_system(named["task"]).config_class, named, source, caller)
    return config
