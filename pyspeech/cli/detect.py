"""`pyspeech detect`: the events in audio files, with their times."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

from pyspeech.cli.files import add_channel, add_model, keyed
from pyspeech.kaldi.ctm import TimedWord, format_ctm


def _format_text(key: str, events: Iterable[TimedWord]) -> str:
    return "".join(f"{key} {e.start:.2f} {e.end:.2f} {e.word} {e.confidence:.2f}\n" for e in events)


_FORMATS: dict[str, Callable[[str, Iterable[TimedWord]], str]] = {
    "text": _format_text,
    "ctm": format_ctm,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument(
        "files", type=Path, nargs="+", help="audio of any format and rate, up to two hours each"
    )
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        default="text",
        help="text (the default) is a line `key start end event confidence`, in seconds",
    )
    add_channel(parser)


def run(arguments: argparse.Namespace) -> None:
    files = keyed(arguments.files)
    from pyspeech.tasks.events.detector import Detector

    detector = Detector(arguments.model, channel=arguments.channel)
    for key, path in files:
        print(_FORMATS[arguments.format](key, detector.detect(path)), end="", flush=True)
