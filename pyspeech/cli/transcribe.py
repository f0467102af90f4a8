"""`pyspeech transcribe`: the words in audio files."""

import argparse
from pathlib import Path

from pyspeech.errors import UserError, some


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, or its folder `final`")
    parser.add_argument("files", type=Path, nargs="+", help="audio of any format and rate")


def run(arguments: argparse.Namespace) -> None:
    files: list[Path] = arguments.files
    if absent := [str(path) for path in files if not path.exists()]:
        raise UserError(f"no such file: {some(absent)}")
    from pyspeech.tasks.recognition.transcriber import Transcriber

    transcriber = Transcriber(arguments.model)
    names = [path.stem for path in files]
    keys = names if len(set(names)) == len(set(files)) else map(str, files)
    for key, path in zip(keys, files, strict=True):
        print("_".join(key.split()), *transcriber.transcribe(path), flush=True)
