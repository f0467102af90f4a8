"""Stamps: what a finished piece of work was made from, so that stale work is never reused."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from pyspeech.storage.records import Damaged, Format

FORMAT = Format("stamp", 1)
FILE_NAME = "stamp.json"


def digest(value: object) -> str:
    """A fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digest_files(paths: Iterable[Path]) -> str:
    """A fingerprint of the names and contents of those of the paths that are files."""
    contents = []
    for path in sorted(paths):
        if path.is_file():
            with path.open("rb") as file:
                contents.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return digest(contents)


def digest_dates(paths: Iterable[str | Path]) -> str:
    """A fingerprint of sizes and modification times, for files too large to read each time."""
    total = hashlib.sha256()
    for path in sorted(set(map(str, paths))):
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            continue
        total.update(os.fsencode(f"{path} {status.st_size} {status.st_mtime_ns}\n"))
    return total.hexdigest()[:16]


@dataclass(frozen=True)
class Stamp:
    """Written last, once the work is complete."""

    inputs: Mapping[str, Any]
    """Settings and fingerprints, in JSON's own types."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """What later stages need to know of the result."""
    outputs: list[str] = field(default_factory=list)
    """Files beside the stamp without which the work is not finished."""

    def write(self, path: Path) -> None:
        FORMAT.write(path, asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Stamp | None":
        """None if the stamp is missing or damaged, so that the work is done again."""
        try:
            record = FORMAT.read(path)
            return FORMAT.build(cls, record, path) if len(record) == len(fields(cls)) else None
        except (FileNotFoundError, NotADirectoryError, Damaged):
            return None

    @classmethod
    def output_patterns(cls, path: Path) -> list[str]:
        """A regular expression for each output of the stamp at `path`, if there is one."""
        stamp = cls.read(path)
        return list(map(re.escape, stamp.outputs)) if stamp else []

    @classmethod
    def if_current(cls, path: Path, inputs: Mapping[str, Any]) -> "Stamp | None":
        """The stamp at `path`, provided that it has these inputs and all of its outputs."""
        stamp = cls.read(path)
        if stamp is None or stamp.inputs != inputs:
            return None
        return stamp if all((path.parent / name).exists() for name in stamp.outputs) else None
