"""The model and the audio files that a command names."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from pyspeech.errors import UserError, some


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, or its folder `final`")


def add_channel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channel", type=int, metavar="N", help="counted from 0, where `segments` names none"
    )


def require_files(files: Sequence[Path]) -> None:
    if absent := [str(path) for path in files if not path.exists()]:
        raise UserError(f"no such file: {some(absent)}")


def keyed(files: Sequence[Path]) -> list[tuple[str, Path]]:
    """Each file with a key for output: its stem, or if two share one, its path among them."""
    require_files(files)
    stems = [_unspaced(path.stem or str(path)) for path in files]
    keys = stems if len(set(stems)) == len(set(files)) else _relative_paths(files)
    if len(set(keys)) < len(set(files)):
        raise UserError("two files' paths differ only in spaces and underscores; rename one")
    return list(zip(keys, files, strict=True))


def _relative_paths(files: Sequence[Path]) -> list[str]:
    places = [os.path.abspath(path) for path in files]
    common = os.path.commonpath(map(os.path.dirname, places))
    return [_unspaced(os.path.relpath(place, common)) for place in places]


def _unspaced(name: str) -> str:
    return "_".join(name.split())
