"""`pyspeech detect`: the events in audio files, with their times."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

from pyspeech.cli.files import add_channel, keyed
from pyspeech.errors import UserError
from pyspeech.kaldi.ctm import TimedWord, format_ctm


def _format_text(key: str, events: Iterable[TimedWord]) -> str:
    return "".join(f"{key} {e.start:.2f} {e.end:.2f} {e.word} {e.confidence:.2f}\n" for e in events)


_FORMATS: dict[str, Callable[[str, Iterable[TimedWord]], str]] = {
    "text": _format_text,
    "ctm": format_ctm,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="an experiment, or its folder `final`")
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
    from pyspeech.tasks.events.settings import EventsConfig
    from pyspeech.tasks.final import open_final

    folder, config = open_final(arguments.model)
    if not isinstance(config, EventsConfig):
        raise UserError(f"{arguments.model} is a model of the task {config.task}, not of events")
    from pyspeech.tasks.events.detector import Detector

    detector = Detector(config, folder, arguments.channel)
    for key, path in files:
        print(_FORMATS[arguments.format](key, detector.in_file(path)), end="", flush=True)
