"""Versioned records. Every stored format names itself and its version.

JSON files, tensor files, history lines and settings are all read through `Format.upgrade`, which
migrates an earlier version and refuses a later one.
"""

import json
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pyspeech.errors import UserError, some
from pyspeech.storage import atomic

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

Migration = Callable[[dict[str, Any]], dict[str, Any]]
"""Turns one version's fields, without the tag, into the next version's."""

TENSOR_FORMATS = {
    "checkpoint": "pyspeech.engine.checkpoints:FORMAT",
    "acoustic model": "pyspeech.tasks.hybrid.model:FORMAT",
    "end-to-end model": "pyspeech.tasks.base.ctc.model:FORMAT",
    "speaker model": "pyspeech.tasks.speaker.model:FORMAT",
    "synthesiser": "pyspeech.tasks.tts.voice:_FORMAT",
    "text model": "pyspeech.tasks.base.text:_FORMAT",
}
"""Where each is defined, for reading the weights of a task that has not been imported."""


class Damaged(UserError):
    """A record that is empty, cut short, of another format, or has missing or wrong fields.

    A caller that can make the file again may catch this and do so.
    """


class TooNew(UserError):
    """A record that a later release wrote. It is not damaged, so it must not be replaced."""


@dataclass(frozen=True)
class Format:
    """A stored format, at the version that this release writes."""

    name: str
    version: int
    migrations: tuple[Migration, ...] = ()
    """From version 1 to 2, from 2 to 3, and so on up to `version`."""

    def __post_init__(self) -> None:
        if len(self.migrations) != self.version - 1:
            raise ValueError(
                f"{self.name} version {self.version} needs a migration from each earlier version, "
                f"but has {len(self.migrations)}"
            )

    def tag(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Add the format's name and version to a record."""
        return {**record, "format": self.name, "version": self.version}

    def untag(self, record: object, source: object) -> dict[str, Any]:
        """Check that a record is of this format, and give its fields at the current version."""
        if not isinstance(record, dict) or record.get("format") != self.name:
            raise Damaged(f"{source}: not a pyspeech {self.name}")
        fields = {key: value for key, value in record.items() if key not in ("format", "version")}
        return self.upgrade(fields, record.get("version"), source)

    def upgrade(self, fields: dict[str, Any], version: object, source: object) -> dict[str, Any]:
        """Migrate fields that were written at `version` to the current one."""
        if type(version) is not int or version < 1:
            raise self.damaged(source, f"its version is {version!r}")
        if version > self.version:
            raise TooNew(
                f"{source}: {self.name} of version {version}, but this pyspeech reads up to "
                f"version {self.version}; upgrade pyspeech"
            )
        for migrate in self.migrations[version - 1 :]:
            try:
                fields = migrate(fields)
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise self.damaged(source, f"its fields do not fit version {version}") from error
        return fields

    def damaged(self, source: object, reason: object) -> Damaged:
        return Damaged(f"{source}: a damaged {self.name} ({reason})")

    def write(self, path: Path, record: Mapping[str, Any]) -> None:
        atomic.write_text(path, json.dumps(self.tag(record), indent=1) + "\n")

    def read(self, path: Path) -> dict[str, Any]:
        """A JSON file's fields, unchecked. A missing file raises `FileNotFoundError`."""
        if not (content := path.read_bytes()).strip():
            raise self.damaged(path, "the file is empty")
        try:
            record = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise self.damaged(path, f"cut short, or not JSON: {error}") from None
        return self.untag(record, path)

    def read_as(self, path: Path, kind: type[T]) -> T:
        """A JSON file as a dataclass, whose fields and their types it must have."""
        return self.build(kind, self.read(path), path)

    def build(self, kind: type[T], fields: Mapping[str, Any], source: object) -> T:
        """The same for fields from `untag`. `kind` may hold tensors and other dataclasses."""
        from pydantic import ValidationError

        try:
            built: T = _checker(kind).validate_python([fields])[0]  # type: ignore[arg-type]
        except ValidationError as error:
            raise self.damaged(source, some(map(_explain, error.errors()), 3)) from None
        return built


def untag_any(record: object, source: object) -> tuple[Format, dict[str, Any]]:
    """The format that a tensor file's record names, and its fields at the current version."""
    name = record.get("format") if isinstance(record, dict) else None
    if not isinstance(name, str):
        raise Damaged(f"{source} is neither a pyspeech model nor a checkpoint")
    if name not in TENSOR_FORMATS:
        raise TooNew(f"{source}: this pyspeech knows no format {name!r}; upgrade pyspeech")
    kind: Format = pkgutil.resolve_name(TENSOR_FORMATS[name])
    return kind, kind.untag(record, source)


@cache
def _checker(kind: Any) -> "TypeAdapter[list[Any]]":
    # Commands that read no record start faster without pydantic.
    from pydantic import ConfigDict, TypeAdapter

    # pydantic takes no config for a dataclass itself, but passes a list's on to its items.
    return TypeAdapter(list[kind], config=ConfigDict(extra="forbid", arbitrary_types_allowed=True))


def _explain(fault: Mapping[str, Any]) -> str:
    field = ".".join(map(str, fault["loc"][1:]))
    if fault["type"] == "missing":
        return f"{field} is missing"
    if fault["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return f"{field} is unknown"
    return f"{field} {fault['msg'].removeprefix('Input ')}".lstrip()
