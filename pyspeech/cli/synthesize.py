"""`pyspeech synthesize`: speech from text."""

import argparse
import logging
from pathlib import Path

from pyspeech.errors import UserError

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, or its folder `final`")
    parser.add_argument("text", nargs="+", help="one sentence, written as the transcripts were")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the WAV file to write")


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    # The file is replaced whole, which a folder, a pipe or a device must not be.
    if not output.parent.is_dir() or (output.exists() and not output.is_file()):
        raise UserError(f"cannot write {output}: give a plain file, in a folder that exists")
    if output.suffix.lower() != ".wav":
        raise UserError(f"{output}: the output is WAV, so its name must end in .wav")
    from pyspeech.tasks.tts.voice import Voice

    voice = Voice(arguments.model)
    tokens = voice.spell(" ".join(arguments.text))
    if len(tokens) > voice.longest_text:
        log.warning("the text is longer than any that the model learned from, so parts may be lost")
    speech = voice.speak(tokens)
    voice.write_wav(speech, output)
    if not speech.stopped:
        log.warning("the speech did not stop by itself, and was cut at decode.max_frames_per_token")
