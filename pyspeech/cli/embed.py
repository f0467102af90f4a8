"""`pyspeech embed`: the speaker embeddings of audio files, as a Kaldi archive of vectors."""

import argparse
from pathlib import Path

from pyspeech.cli.files import (
    add_channel,
    add_device,
    add_model,
    archive_files,
    keyed,
    model_files,
    refuse_replacing,
)
from pyspeech.kaldi.archive import ArchiveWriter


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("files", type=Path, nargs="+", help="audio of any format and rate")
    parser.add_argument(
        "--output",
        metavar="WSPECIFIER",
        default="ark,t:-",
        help="such as ark,scp:a.ark,a.scp (default: text on standard output)",
    )
    add_channel(parser)
    add_device(parser)


def run(arguments: argparse.Namespace) -> None:
    files, writer = dict(keyed(arguments.files)), ArchiveWriter.from_wspecifier(arguments.output)
    inputs = [*arguments.files, *model_files(arguments.model)]
    refuse_replacing(archive_files(arguments.output), inputs)
    from pyspeech.tasks.speaker.embedder import Embedder

    embedder = Embedder(arguments.model, channel=arguments.channel, device=arguments.device)
    with writer:
        for key, vector in zip(files, embedder.files(files.values()), strict=True):
            writer.write(key, vector)
