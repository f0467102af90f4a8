"""The settings in which experiments differ."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pyspeech.configuration import read_yaml
from pyspeech.errors import UserError
from pyspeech.experiment.layout import CONFIG_FILE, folds_of
from pyspeech.settings import RENAMED

ABSENT = "-"


def stored_settings(experiment: Path) -> dict[str, Any]:
    """Each setting by its dotted name; none if they cannot be read.

    They are not checked, since that would import a task of the user's own.
    """
    folder = next(iter(folds_of(experiment)), experiment)
    with suppress(UserError, OSError):
        return dict(_flattened(read_yaml(folder / CONFIG_FILE), ""))
    return {}


def _flattened(values: Mapping[Any, Any], group: str) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = f"{group}.{RENAMED.get(group, {}).get(key, key)}".lstrip(".")
        if isinstance(value, Mapping):
            yield from _flattened(value, name)
        else:
            yield name, value


def differing_settings(experiments: Sequence[Path]) -> dict[str, list[str]]:
    """Each setting that is not the same in all, with every experiment's value as text."""
    stored = list(map(stored_settings, experiments))
    table = {}
    for name in dict.fromkeys(name for settings in stored for name in settings):
        values = [_text(settings[name]) if name in settings else ABSENT for settings in stored]
        # A setting that some lack belongs to another kind of network, say, or is newer than they.
        if len({*values} - {ABSENT}) > 1:
            table[name] = values
    return table


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, default=str, ensure_ascii=False, separators=(",", ":"))
