"""Audio files named on the command line."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pyspeech.errors import UserError, some


def add_channel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channel", type=int, metavar="N", help="counted from 0, where `segments` names none"
    )


def keyed(files: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each file with a key for output: its stem, or its whole path if two share a stem."""
    if absent := [str(path) for path in files if not path.exists()]:
        raise UserError(f"no such file: {some(absent)}")
    stems = [_unspaced(path.stem or str(path)) for path in files]
    keys = stems if len(set(stems)) == len(set(files)) else [_unspaced(str(p)) for p in files]
    if len(set(keys)) < len(set(files)):
        raise UserError("two files' paths differ only in spaces and underscores; rename one")
    return list(zip(keys, files, strict=True))


def _unspaced(name: str) -> str:
    return "_".join(name.split())
