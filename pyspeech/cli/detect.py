"""`pyspeech detect`: the events in audio files, with their times."""

import argparse
from pathlib import Path

from pyspeech.cli.files import add_channel, add_model, keyed
from pyspeech.kaldi.ctm import format_ctm, track_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "files", type=Path, nargs="+", help="audio of any format and rate, up to two hours each"
    )
    parser.add_argument(
        "--format",
        choices=("text", "ctm"),
        default="text",
        help="text (the default) is a line `key start end event confidence`, in seconds",
    )
    add_channel(parser)


def run(arguments: argparse.Namespace) -> None:
    files = keyed(arguments.files)
    from pyspeech.tasks.events.detector import Detector

    detector = Detector(arguments.model, channel=arguments.channel)
    if arguments.format == "ctm":
        for key, path in sorted(dict(files).items()):
            track = track_of(key, arguments.channel)
            print(format_ctm([(track, detector.detect(path))]), end="", flush=True)
    else:
        for key, path in files:
            for e in detector.detect(path):
                print(f"{key} {e.start:.2f} {e.end:.2f} {e.word} {e.confidence:.2f}", flush=True)
