"""`pyspeech detect`: the events in audio files, with their times."""

import argparse
from pathlib import Path

from pyspeech.cli.files import add_channel, add_device, add_model, keyed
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
    add_device(parser)


def run(arguments: argparse.Namespace) -> None:
    files = keyed(arguments.files)
    from pyspeech.tasks.events.detector import Detector

    detector = Detector(arguments.model, channel=arguments.channel, device=arguments.device)
    if arguments.format == "ctm":
        files = sorted(dict(files).items())
    for (key, _), events in zip(files, detector.files(path for _, path in files), strict=True):
        if arguments.format == "ctm":
            print(format_ctm([(track_of(key, arguments.channel), events)]), end="", flush=True)
        else:
            for e in events:
                print(f"{key} {e.start:.2f} {e.end:.2f} {e.word} {e.confidence:.2f}", flush=True)
