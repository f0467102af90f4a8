"""`pyspeech synthesize`: speech from text."""

import argparse
from pathlib import Path

from pyspeech.cli.files import add_device, add_model
from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("text", nargs="+", help="one sentence, with numbers written out")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the WAV file to write")
    add_device(parser)


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    # The file is replaced whole, which a folder, a pipe or a device must not be.
    if not output.parent.is_dir() or (output.exists() and not output.is_file()):
        raise UserError(f"cannot write {output}: give a plain file, in a folder that exists")
    if output.suffix.lower() != ".wav":
        raise UserError(f"{output}: the output is WAV, so its name must end in .wav")
    from pyspeech.tasks.tts.voice import Voice

    voice = Voice(arguments.model, device=arguments.device)
    # A link stays a link.
    voice.write_wav(voice.synthesize(" ".join(arguments.text)), output.resolve())
