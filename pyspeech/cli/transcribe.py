"""`pyspeech transcribe`: the words in audio files or a data directory."""

import argparse
from pathlib import Path

from pyspeech.cli import transcripts
from pyspeech.cli.files import add_model, keyed
from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="input",
        help="audio files of any format, rate and length, or one Kaldi data directory",
    )
    transcripts.add_options(parser, ("text", "ctm", "json", "srt"))


def run(arguments: argparse.Namespace) -> None:
    files, folders = keyed(arguments.inputs), [path for path in arguments.inputs if path.is_dir()]
    if folders and len(files) > 1:
        raise UserError(f"{folders[0]} is a directory; give one data directory, or audio files")
    transcripts.check_destination(arguments, files)
    from pyspeech.inference.transcriber import Transcriber

    transcriber = Transcriber(arguments.model, channel=arguments.channel)
    align = arguments.format != "text"
    if folders:
        found = transcriber.directory(folders[0], align=align)
    else:
        found = transcriber.files(files, align=align)
    transcripts.write(arguments, found)
