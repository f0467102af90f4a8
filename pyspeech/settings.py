"""Typed settings: their base class, paths within them, and classes chosen by name."""

import importlib
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationInfo,
    model_validator,
)
from pydantic_core import PydanticCustomError

from pyspeech.errors import suggest

T = TypeVar("T")

RENAMED = {
    "train": {"costly_metrics_from": "expensive_metrics_from", "pictures_every": "plots_every"}
}
"""For each group, the former names of its settings and the new ones. Both are accepted."""


class Settings(BaseModel):
    """A frozen group of settings, read from YAML. An unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if values is None:  # A YAML heading with nothing under it.
            return {}
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                context = {"key": str(key), "hint": suggest(str(key), cls.model_fields)}
                raise PydanticCustomError("unknown_key", "no such setting; {hint}", context)
        return values

    def refuse_unless(self, used: object, condition: str, *names: str) -> None:
        """For a validator: refuse values for these settings when they would have no effect.

        Stored settings list every default, so only a value other than the default counts as given.
        """
        for name in () if used else names:
            if getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"{name} has no effect without {condition}; leave it out")


def find_input(path: Path, caller: Path) -> Path:
    """Resolve a path against the user's working directory, then against the recipe's folder."""
    for base in (caller, Path.cwd()):
        candidate = base / path.expanduser()
        if candidate.exists():
            return candidate.resolve()
    raise ValueError(f"{path} does not exist")


def _find_if_new(path: Path, info: ValidationInfo) -> Path:
    # Stored settings have no caller: a trained model must open even if its inputs are gone.
    return find_input(path, info.context["caller"]) if info.context else path


InputPath = Annotated[Path, AfterValidator(_find_if_new)]
"""A setting that names a file or folder, which must exist when a run begins."""


def _find_if_there(path: Path, info: ValidationInfo) -> Path:
    try:
        return _find_if_new(path, info)
    except ValueError:
        return path.expanduser().resolve()


OptionalPath = Annotated[Path, AfterValidator(_find_if_there)]
"""A path that need not exist when a run begins. The code that reads it reports if it is missing."""


def find_class(name: object, short_names: Mapping[str, str], base: type[T]) -> type[T]:
    """Import the subclass of `base` given by a short name or as `module:Class`."""
    module, _, attribute = short_names.get(str(name), str(name)).partition(":")
    if not (module and attribute):
        raise ValueError(f"{name} is unknown; {suggest(str(name), short_names)}")
    if os.getcwd() not in sys.path:  # So that a recipe's local/model.py is local.model.
        sys.path.append(os.getcwd())
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load {name}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"{name} must be a subclass of {base.__name__}")
    return found


@dataclass(frozen=True, eq=False)
class _Choice:
    base: type
    short_names: Mapping[str, str]
    default: str

    def __call__(self, values: Any, info: ValidationInfo) -> Any:
        if not isinstance(values, Mapping):
            return values
        name = values.get("name", self.default)
        kind: type[Settings] = find_class(name, self.short_names, self.base)
        return kind.model_validate(values, context=info.context)


def by_name(base: type, short_names: Mapping[str, str], default: str) -> BeforeValidator:
    """Annotates a field that holds the settings of whichever subclass its `name` gives."""
    return BeforeValidator(_Choice(base, short_names, default))
