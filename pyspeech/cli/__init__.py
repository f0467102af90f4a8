"""The `pyspeech` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments)`. Only the chosen
one is imported, so that help answers at once.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

from pyspeech.errors import run_program

COMMANDS = {
    "new": "copy a recipe into a folder of your own",
    "status": "show the progress of runs",
    "results": "compare experiments' results, with significance tests",
    "transcribe": "print the words in audio files",
    "align": "force-align transcripts to audio files, and print word times",
    "embed": "write the speaker embeddings of audio files",
    "verify": "say whether two recordings are of the same speaker",
    "detect": "print the events in audio files, with their times",
    "synthesize": "turn text into speech",
    "export": "write a trained model as ONNX, to run without torch or in sherpa-onnx",
    "check-gpus": "check that training on this machine's GPUs is right, and time it",
    "data": "import, describe, validate, fix, cut or combine Kaldi data directories",
    "feats": "copy features between archives",
    "lm": "estimate, prune, mix or test n-gram language models",
    "score": "score recognition output or verification trials",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="pyspeech", description="Kaldi-style speech recipes.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            module.add_arguments(command)
            chosen = command
    arguments, stray = parser.parse_known_args(words)
    if stray:  # Perhaps files that follow an option, which only this way of parsing takes.
        try:
            arguments = chosen.parse_intermixed_args(words[1:])
        except TypeError:  # It does not take a command with commands of its own.
            chosen.error(f"unrecognized arguments: {' '.join(stray)}")
    return run_program(lambda: module.run(arguments))
