"""`pyspeech transcribe --data-dir`: the confident output as a data directory, to train on."""

import argparse
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspeech.cli.transcripts import number_within
from pyspeech.cli.utterance_lengths import add_length_options, chosen_lengths
from pyspeech.errors import UserError


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("data to train on")
    group.add_argument(
        "--data-dir",
        type=Path,
        metavar="NEW_DIR",
        help="write the confident stretches as a data directory, instead of printing",
    )
    group.add_argument(
        "--min-confidence",
        type=number_within(0, 1),
        default=0.8,
        metavar="X",
        help="of every word that is kept (default: %(default)s)",
    )
    add_length_options(group)


def run(
    arguments: argparse.Namespace, files: Sequence[tuple[str, Path]], options: Mapping[str, Any]
) -> None:
    """`files` are audio files or one data directory. `options` are the transcriber's."""
    from pyspeech.cli.data_cleaning import write_segments
    from pyspeech.cli.new_directories import require_new
    from pyspeech.inference.self_training import ConfidentTranscriber, with_doubts
    from pyspeech.kaldi.datadir import DataDir

    if arguments.output_dir or arguments.nbest or arguments.format != "text":
        raise UserError("--data-dir is the only output; leave out --format, --output-dir, --nbest")
    lengths, paths = chosen_lengths(arguments), [path for _, path in files]
    require_new(arguments.data_dir, [*paths, arguments.model])
    if paths[0].is_dir():
        source = DataDir.read(paths[0])
    elif streams := [path for path in paths if not path.is_file() or path.parent == Path("/dev")]:
        raise UserError(f"a data directory cannot name {streams[0]}; save it as a file first")
    else:
        wav = {key: os.path.abspath(path) for key, path in files}
        source = DataDir({key: key for key in wav}, wav=wav)
    transcriber = ConfidentTranscriber(
        arguments.model, channel=arguments.channel, device=arguments.device, **options
    )
    if not transcriber.forced_aligner:
        raise UserError(
            f"{arguments.model} cannot align its words, so it cannot cut around the doubtful ones; "
            "give a model with CTC, or a hybrid that was trained without targets.alignments"
        )
    found = transcriber.directory(paths[0]) if paths[0].is_dir() else transcriber.files(files)
    marked = (with_doubts(transcript, arguments.min_confidence) for transcript in found)
    write_segments(source, marked, lengths, arguments.data_dir, "lower --min-confidence")
