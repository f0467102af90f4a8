"""The model, the audio files and the outputs that a command names."""

import argparse
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pyspeech.errors import UserError, some


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, its `final` or its export")


def add_channel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--channel", type=int, metavar="N", help="the channel, from 0, if `segments` has none"
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", default="cpu", help="where the network runs: cpu (the default), cuda or cuda:N"
    )


def require_files(files: Sequence[Path]) -> None:
    if absent := [str(path) for path in files if not path.exists()]:
        raise UserError(f"no such file: {some(absent)}")


def model_files(model: Path) -> list[Path]:
    """The files of a model, given its experiment or its folder `final`."""
    folder = model / "final" if (model / "final").is_dir() else model
    return list(folder.rglob("*")) if (folder / "model.json").is_file() else []


def replaced(outputs: Iterable[Path | str], inputs: Iterable[Path | str]) -> list[Path]:
    """The inputs that are also outputs, under any name or link."""

    def identity(path: Path | str) -> tuple[int, int]:
        status = os.stat(path)
        return status.st_dev, status.st_ino

    taken = {identity(path) for path in outputs if os.path.isfile(path)}
    found = (Path(path) for path in inputs if os.path.isfile(path) and identity(path) in taken)
    return list(found) if taken else []


def refuse_replacing(outputs: Iterable[Path | str], inputs: Iterable[Path | str]) -> None:
    if lost := replaced(outputs, inputs):
        raise UserError(f"{lost[0]} is an input, and would be replaced; give another output")


def archive_files(wspecifier: str) -> list[str]:
    """The files that writing to a specifier makes or replaces."""
    from pyspeech.kaldi import specifiers, streams

    specifier = specifiers.WriteSpecifier.parse(wspecifier)
    return [name for name in (specifier.ark, specifier.scp) if name and streams.is_file(name)]


def keyed(files: Sequence[Path]) -> list[tuple[str, Path]]:
    """Give each file an output key: its stem, or its relative path if two stems are the same."""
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
