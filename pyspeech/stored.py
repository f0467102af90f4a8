"""Versioned JSON records. Every stored format names itself and its version."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspeech import atomic
from pyspeech.errors import UserError


@dataclass(frozen=True)
class Format:
    """A stored format, at the version that this release writes."""

    name: str
    version: int

    def tag(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Add the format's name and version to a record."""
        return {**record, "format": self.name, "version": self.version}

    def untag(self, record: object, source: object) -> dict[str, Any]:
        """Check that a record is of this format, and strip its tag."""
        if not isinstance(record, dict) or record.get("format") != self.name:
            raise UserError(f"{source}: not a pyspeech {self.name}")
        if record.get("version") != self.version:
            raise UserError(
                f"{source}: {self.name} format {record.get('version')}, but this pyspeech reads "
                f"format {self.version}; upgrade pyspeech"
            )
        return {key: value for key, value in record.items() if key not in ("format", "version")}

    def write(self, path: Path, record: Mapping[str, Any]) -> None:
        atomic.write_text(path, json.dumps(self.tag(record), indent=1) + "\n")

    def read(self, path: Path) -> dict[str, Any]:
        try:
            record = json.loads(path.read_bytes())
        except ValueError as error:
            raise UserError(f"{path}: a damaged {self.name} ({error})") from None
        return self.untag(record, path)
