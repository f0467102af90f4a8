"""`pyspeech align`: when known words, and their phones, are said."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.cli import transcripts
from pyspeech.cli.files import add_model, keyed
from pyspeech.errors import UserError
from pyspeech.inference.transcript import MAX_DOUBT
from pyspeech.storage import textfile

if TYPE_CHECKING:
    from pyspeech.inference.aligner import Aligner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "input", type=Path, help="an audio file, or a Kaldi data directory that has `text`"
    )
    parser.add_argument("transcript", type=Path, nargs="?", help="a file of the audio's words")
    parser.add_argument("--text", metavar="WORDS", help="the words themselves, instead")
    add_text_options(parser)
    parser.add_argument(
        "--skip-unknown", action="store_true", help="mark words that the model lacks, and go on"
    )
    transcripts.add_options(parser, ("ctm", "phone-ctm", "textgrid", "json", "srt", "mismatches"))


def add_text_options(parser: argparse.ArgumentParser) -> None:
    """The options of every command that aligns."""
    parser.add_argument(
        "--lexicon", type=Path, metavar="FILE", help="pronunciations to add to the model's"
    )
    parser.add_argument(
        "--language", metavar="CODE", help="normalise the text, with numbers in this language"
    )
    parser.add_argument(
        "--max-doubt",
        type=transcripts.number_within(0, math.inf),
        default=MAX_DOUBT,
        metavar="X",
        help="text and speech differ where about X phones are wrong (default: %(default)s)",
    )


def open_aligner(arguments: argparse.Namespace, **options: Any) -> "Aligner":
    from pyspeech.inference.aligner import Aligner

    shared = ("lexicon", "channel", "device", "language", "max_doubt")
    return Aligner(arguments.model, **{name: getattr(arguments, name) for name in shared} | options)


def run(arguments: argparse.Namespace) -> None:
    [(key, path)], text = keyed([arguments.input]), _text(arguments)
    transcripts.check_destination(arguments, [(key, path)], arguments.transcript, arguments.lexicon)
    aligner = open_aligner(arguments, skip_unknown=arguments.skip_unknown)
    found = aligner.directory(path) if text is None else [aligner.file(path, text, key)]
    transcripts.write(arguments, found)


def _text(arguments: argparse.Namespace) -> str | None:
    """The words of a file, or None for a data directory."""
    path, file = arguments.input, arguments.transcript
    given = (file is not None) + (arguments.text is not None)
    if path.is_dir():
        if given:
            raise UserError(f"{path} is a data directory, whose words are in its `text`")
        return None
    if given != 1 or (file and not file.exists()):
        absent = f"no such file: {file}; " if given == 1 else ""
        raise UserError(f'{absent}give the words of {path} as a text file, or as --text "WORDS"')
    text: str = textfile.read_text(file) if file else arguments.text
    if not any(map(str.isalnum, text)):
        raise UserError(f"{file or '--text'} holds no words")
    return text
