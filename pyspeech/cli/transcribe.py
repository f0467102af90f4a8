"""`pyspeech transcribe`: the words in audio files."""

import argparse
from pathlib import Path

from pyspeech.cli.files import keyed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, or its folder `final`")
    parser.add_argument("files", type=Path, nargs="+", help="audio of any format and rate")


def run(arguments: argparse.Namespace) -> None:
    files = keyed(arguments.files)
    from pyspeech.tasks.recognition.transcriber import Transcriber

    transcriber = Transcriber(arguments.model)
    for key, path in files:
        print(key, *transcriber.transcribe(path), flush=True)
