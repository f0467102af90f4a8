"""`pyspeech verify`: whether a recording is of the same speaker as others."""

import argparse
from pathlib import Path

from pyspeech.cli.files import add_channel, add_device, add_model, require_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("enrolment", type=Path, nargs="+", help="recordings of one speaker")
    parser.add_argument("test", type=Path, help="the recording in question")
    add_channel(parser)
    add_device(parser)


def run(arguments: argparse.Namespace) -> None:
    require_files([*arguments.enrolment, arguments.test])
    from pyspeech.tasks.speaker.verifier import Verifier

    verifier = Verifier(arguments.model, channel=arguments.channel, device=arguments.device)
    verdict = verifier.verify(arguments.enrolment, arguments.test)
    decision = "same" if verdict.same else "different"
    print(f"{decision} score {verdict.score:.4f} threshold {verdict.threshold:.4f}")
