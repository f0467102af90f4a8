"""`pyspeech data import` and `pyspeech data info`."""

import argparse
import logging
from pathlib import Path

from pyspeech.cli.new_directories import new_folder, require_new, size
from pyspeech.cli.normalising import LANGUAGE_HELP
from pyspeech.kaldi.datadir import DataDir

log = logging.getLogger(__name__)

_COLUMNS = {
    "audio": "the audio file",
    "text": "the transcript",
    "speaker": "the speaker",
    "id": "the utterance's id",
    "start": "the utterance's start in its recording",
    "end": "its end",
    "duration": "its length, if there is a start and no end",
    "set": "its set: train, dev or test",
}


def add_import_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        type=Path,
        help="a folder of audio beside .txt, .lab, .srt, .vtt or TextGrid files; a CSV or TSV; "
        "or a manifest of NeMo, Lhotse or Hugging Face",
    )
    parser.add_argument(
        "destination",
        metavar="OUT",
        type=Path,
        help="a new directory; a source with sets gives OUT/train, OUT/dev and OUT/test",
    )
    parser.add_argument("--language", metavar="CODE", help=LANGUAGE_HELP)
    parser.add_argument(
        "--no-normalise",
        "--no-normalize",
        dest="normalise",
        action="store_false",
        help="keep the transcripts' case and punctuation",
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of text files that are not Unicode, such as cp1252"
    )
    parser.add_argument(
        "--audio-dir", metavar="DIR", type=Path, help="where the audio of a table or manifest is"
    )
    parser.add_argument(
        "--speaker-pattern",
        metavar="REGEX",
        help="its first group finds the speaker in the audio's name or path, as '^([a-z]+)_' does",
    )
    parser.add_argument(
        "--tier",
        dest="tiers",
        metavar="NAME",
        action="append",
        default=[],
        help="a TextGrid tier that holds transcripts; may be repeated",
    )
    columns = parser.add_argument_group(
        "columns", "Usual names are found. Give another name, a number from 1, or `none`."
    )
    for role, meaning in _COLUMNS.items():
        columns.add_argument(f"--{role}-column", metavar="NAME", help=meaning)


def run_import(arguments: argparse.Namespace) -> None:
    # The other actions of `pyspeech data` do without the audio libraries.
    from pyspeech.configuration import validate
    from pyspeech.importing.corpus import import_corpus
    from pyspeech.importing.settings import ImportSettings

    destination = arguments.destination
    require_new(destination, [arguments.source])
    options = {name: getattr(arguments, name) for name in ImportSettings.model_fields}
    imported = import_corpus(
        arguments.source, validate(ImportSettings, options, "options", Path.cwd())
    )
    parts = imported.sets or {"": imported.data}
    with new_folder(destination) as folder:
        for name, data in parts.items():
            data.write(folder / name)
        listing = imported.write_left_out(folder)
    if listing:
        log.info("%s lists all that was left out", destination / listing.name)
    for name, data in parts.items():
        print(f"{destination / name}: {size(len(data.utt2spk), len(data.speakers))}")


def add_info_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument(
        "--run-commands",
        action="store_true",
        help="run the commands of wav.scp, to read their audio",
    )


def run_info(arguments: argparse.Namespace) -> None:
    from pyspeech.importing.overview import Overview

    overview = Overview.of(DataDir.read(arguments.folder), arguments.run_commands)
    for heading, value in overview.facts():
        print(f"{heading:12}{value}")
    for doubt in overview.doubts():
        print(f"warning: {doubt}")
