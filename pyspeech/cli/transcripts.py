"""What `transcribe` and `align` share: their options, and where their output goes."""

import argparse
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from pyspeech import atomic
from pyspeech.cli.files import add_channel
from pyspeech.errors import UserError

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
    add_channel(parser)


def check_destination(arguments: argparse.Namespace, inputs: Sequence[Path]) -> None:
    """Refuse, before a model is loaded, to print several recordings in a format for one."""
    if arguments.format in _OF_ONE_RECORDING and not arguments.output_dir:
        from pyspeech.kaldi.datadir import DataDir

        count = sum(len(DataDir.read(path).wav or ()) if path.is_dir() else 1 for path in inputs)
        if count > 1:
            raise UserError(
                f"{arguments.format} holds one recording, but there are {count}; "
                "give --output-dir DIR"
            )


def write(arguments: argparse.Namespace, transcripts: Iterable["Transcript"]) -> None:
    from pyspeech.tasks.recognition.formats import WRITERS

    name, folder = arguments.format, arguments.output_dir
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        for recording, group in groupby(transcripts, lambda each: each.utterance.recording):
            file = f"{recording.replace('/', '%2F')}.{_SUFFIXES.get(name, name)}"
            atomic.write_text(folder / file, WRITERS[name](*group))
    elif name in ("json", *_OF_ONE_RECORDING):
        print(WRITERS[name](*transcripts), end="")
    else:
        for transcript in transcripts:
            print(WRITERS[name](transcript), end="", flush=True)
