"""What `transcribe` and `align` share: their options, and where their output goes."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from pyspeech import atomic
from pyspeech.cli.files import add_channel
from pyspeech.errors import UserError, some

if TYPE_CHECKING:
    from pyspeech.tasks.recognition.transcript import Transcript

_SUFFIXES = {"text": "txt", "phone-ctm": "phones.ctm", "textgrid": "TextGrid"}
_OF_ONE_RECORDING = ("srt", "textgrid")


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


def check_destination(arguments: argparse.Namespace, inputs: Sequence[tuple[str, Path]]) -> None:
    """Refuse, before a model is loaded, output that would mix recordings or replace a file."""
    recordings = [name for key, path in inputs for name in _recordings(key, path)]
    if not arguments.output_dir:
        if arguments.format in _OF_ONE_RECORDING and len(recordings) > 1:
            raise UserError(
                f"{arguments.format} holds one recording, but there are {len(recordings)}; "
                "give --output-dir DIR"
            )
    elif not arguments.overwrite:
        files = (_destination(arguments, name) for name in recordings)
        if taken := [str(file) for file in files if file.exists()]:
            raise UserError(f"{some(taken)} would be replaced; give --overwrite, or another folder")


def _recordings(key: str, path: Path) -> Iterable[str]:
    from pyspeech.kaldi.tables import read_table

    if not path.is_dir():
        return [key]
    if not (path / "wav.scp").exists():
        raise UserError(f"{path} has no wav.scp; give a data directory, or files as {path}/*.wav")
    return read_table(path / "wav.scp")


def _destination(arguments: argparse.Namespace, recording: str) -> Path:
    suffix = _SUFFIXES.get(arguments.format, arguments.format)
    return Path(arguments.output_dir, f"{recording.replace('/', '%2F')}.{suffix}")


def write(arguments: argparse.Namespace, transcripts: Iterable["Transcript"]) -> None:
    from pyspeech.tasks.recognition.formats import WRITERS

    name, folder = arguments.format, arguments.output_dir
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for recording, group in groupby(transcripts, lambda each: each.utterance.recording):
            atomic.write_text(_destination(arguments, recording), WRITERS[name](*group))
    elif name in ("json", *_OF_ONE_RECORDING):
        print(WRITERS[name](*transcripts), end="")
    else:
        for transcript in transcripts:
            print(WRITERS[name](transcript), end="", flush=True)
