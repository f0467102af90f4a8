"""What `transcribe` and `align` share: their options, and where their output goes."""

import argparse
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from pyspeech.cli.files import add_channel, add_device, model_files, refuse_replacing
from pyspeech.errors import UserError, some

if TYPE_CHECKING:
    from pyspeech.inference.transcript import Transcript

_SUFFIXES = {
    "text": "txt",
    "phone-ctm": "phones.ctm",
    "textgrid": "TextGrid",
    "mismatches": "mismatches.txt",
}
_OF_ONE_RECORDING = ("srt", "textgrid")
_SORTED = ("ctm", "phone-ctm")


def add_options(parser: argparse.ArgumentParser, formats: Sequence[str]) -> None:
    parser.add_argument(
        "--format", type=str.lower, choices=formats, default=formats[0], help="default: %(default)s"
    )
    parser.add_argument(
        "--output-dir",
        type=Path,
        metavar="DIR",
        help="write a file for each recording here, instead of printing",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files in --output-dir")
    add_channel(parser)
    add_device(parser)


def number_within(least: float, most: float) -> Callable[[str], float]:
    """The type of an option that takes a number in a range."""

    def number(text: str) -> float:
        if not least <= (value := float(text)) <= most:
            raise argparse.ArgumentTypeError(f"expected {least:g} to {most:g}, not {text}")
        return value

    return number


def check_destination(
    arguments: argparse.Namespace, inputs: Sequence[tuple[str, Path]], *also_read: Path | None
) -> None:
    """Refuse, before a model is loaded, output that would mix recordings or replace a file."""
    recordings = {name: at for key, path in inputs for name, at in _recordings(key, path).items()}
    if not (folder := arguments.output_dir):
        if arguments.format in _OF_ONE_RECORDING and len(recordings) > 1:
            raise UserError(
                f"{arguments.format} holds one recording, but there are {len(recordings)}; "
                "give --output-dir DIR"
            )
        return
    if os.path.lexists(folder) and not folder.is_dir():
        raise UserError(f"--output-dir: {folder} is not a folder")
    files = Counter(_destination(arguments, name) for name in recordings)
    if shared := [str(file) for file, count in files.items() if count > 1]:
        raise UserError(f"two recordings would be written to {some(shared)}; rename one")
    if folders := [str(file) for file in files if file.is_dir()]:
        raise UserError(f"{some(folders)} is a folder; move it, or give another --output-dir")
    read = [*recordings.values(), *filter(None, also_read), *model_files(arguments.model)]
    refuse_replacing(files, read)
    if not arguments.overwrite and (taken := [str(f) for f in files if os.path.lexists(f)]):
        raise UserError(f"{some(taken)} would be replaced; give --overwrite, or another folder")


def _recordings(key: str, path: Path) -> Mapping[str, Path | str]:
    """Each recording of an input, with its file or command."""
    from pyspeech.kaldi.tables import read_table

    if not path.is_dir():
        return {key: path}
    if not (path / "wav.scp").exists():
        raise UserError(f"{path} has no wav.scp; give a data directory, or files as {path}/*.wav")
    return read_table(path / "wav.scp")


def _destination(arguments: argparse.Namespace, recording: str) -> Path:
    suffix = _SUFFIXES.get(arguments.format, arguments.format)
    return Path(arguments.output_dir, f"{recording.replace('/', '%2F')}.{suffix}")


def write(arguments: argparse.Namespace, transcripts: Iterable["Transcript"]) -> None:
    from pyspeech.inference.output_formats import WRITERS
    from pyspeech.kaldi import streams

    name, folder = arguments.format, arguments.output_dir
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for recording, group in groupby(transcripts, lambda each: each.utterance.recording):
            text = WRITERS[name](*group)
            with streams.writing(_destination(arguments, recording)) as stream:
                stream.write(text.encode("utf-8", "surrogateescape"))
    elif name in _SORTED:
        done = []
        try:
            for transcript in transcripts:
                done.append(transcript)
        finally:  # A bad input does not lose the work before it.
            print(WRITERS[name](*done), end="")
    elif name in ("json", *_OF_ONE_RECORDING):
        print(WRITERS[name](*transcripts), end="")
    else:
        for transcript in transcripts:
            print(WRITERS[name](transcript), end="", flush=True)
