"""Audio files named on the command line."""

from collections.abc import Sequence
from pathlib import Path

from pyspeech.errors import UserError, some


def keyed(files: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each file with a key for output: its stem, or its whole path if two share a stem."""
    if absent := [str(path) for path in files if not path.exists()]:
        raise UserError(f"no such file: {some(absent)}")
    stems = [path.stem for path in files]
    keys = stems if len(set(stems)) == len(set(files)) else map(str, files)
    return [("_".join(key.split()), path) for key, path in zip(keys, files, strict=True)]
