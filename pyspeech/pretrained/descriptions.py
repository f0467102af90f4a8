"""The JSON files in which a published model describes itself. Reading them loads no library."""

import json
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError


def read_description(path: Path, name: str) -> dict[str, Any]:
    """`name` is the model's, for messages. A file that is not there describes nothing."""
    try:
        found = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise UserError(f"the {path.name} of {name} is damaged; copy or fetch the model again")
    return found
