"""`pyspeech data segment` and `pyspeech data check`, which hold transcripts against their audio."""

import argparse
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from pyspeech.cli import align
from pyspeech.cli.files import add_channel, add_device, add_model
from pyspeech.cli.new_directories import new_folder, require_new, size
from pyspeech.cli.utterance_lengths import add_length_options, chosen_lengths
from pyspeech.errors import UserError
from pyspeech.inference.transcript import Mismatch, Transcript
from pyspeech.kaldi.datadir import DataDir
from pyspeech.storage import atomic

if TYPE_CHECKING:
    from pyspeech.inference.segmentation import Lengths

log = logging.getLogger(__name__)

MISMATCHES_FILE = "mismatches.txt"


def add_segment_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("folder", metavar="IN", type=Path, help="long recordings, with their text")
    parser.add_argument("destination", metavar="OUT", type=Path, help="a new directory")
    add_length_options(parser)
    _add_aligner_options(parser)


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument(
        "--clean",
        metavar="NEW_DIR",
        type=Path,
        help="copy the utterances that are in no doubt here",
    )
    _add_aligner_options(parser)


def _add_aligner_options(parser: argparse.ArgumentParser) -> None:
    align.add_text_options(parser)
    add_channel(parser)
    add_device(parser)


def run_segment(arguments: argparse.Namespace) -> None:
    lengths = chosen_lengths(arguments)
    require_new(arguments.destination, [arguments.folder, arguments.model])
    data = _read_transcribed(arguments.folder)
    transcripts = align.open_aligner(arguments).compare(arguments.folder, data)
    remedy = "check that the text belongs to the audio and suits the model, or raise --max-doubt"
    write_segments(data, transcripts, lengths, arguments.destination, remedy)


def write_segments(
    source: DataDir,
    transcripts: Iterable[Transcript],
    lengths: "Lengths",
    destination: Path,
    remedy: str,
) -> None:
    """Write what is trusted as a data directory, with a list of what is not."""
    from pyspeech.inference.output_formats import to_mismatches
    from pyspeech.inference.segmentation import cut, segmented

    cuts, mismatches, seconds, words = [], [], 0.0, 0
    for transcript in transcripts:
        utterance, found = transcript.utterance, cut(transcript, lengths)
        cuts += found
        mismatches.append(to_mismatches(transcript))
        length = utterance.end - utterance.start
        seconds, words = seconds + length, words + len(transcript.words)
        if length > lengths.longest:
            share = sum(each.end - each.start for each in found) / length
            log.info("%s: kept %.0f%% of %.1f minutes", utterance.key, 100 * share, length / 60)
    if not cuts:
        raise UserError(f"nothing could be trusted, so {destination} was not written; {remedy}")
    data = segmented(source, cuts)
    with new_folder(destination) as folder:
        data.write(folder)
        atomic.write_text(folder / MISMATCHES_FILE, "".join(mismatches))
    kept = sum(each.end - each.start for each in cuts)
    print(
        f"{destination}: {size(len(cuts), len(data.speakers))}; kept {kept / 60:.1f} of "
        f"{seconds / 60:.1f} minutes, and {sum(len(each.words) for each in cuts)} of {words} words"
    )


def run_check(arguments: argparse.Namespace) -> None:
    if arguments.clean:
        require_new(arguments.clean, [arguments.folder, arguments.model])
    data = _read_transcribed(arguments.folder)
    rows, clean = [], []
    # Every mismatch is asked for, so that those which pass are ranked too.
    for transcript in align.open_aligner(arguments, max_doubt=0).compare(arguments.folder, data):
        key = transcript.utterance.key
        worst = max(transcript.mismatches, key=lambda each: each.doubt, default=None)
        rows.append((-worst.doubt if worst else 0.0, key, _describe(transcript, worst)))
        if not any(each.exceeds(arguments.max_doubt) for each in transcript.mismatches):
            clean.append(key)
    for _, key, description in sorted(rows):
        print(key, description)
    log.info("%d of %d transcripts are in doubt", len(rows) - len(clean), len(rows))
    if arguments.clean:
        if not clean:
            raise UserError(
                f"no utterance is clean, so {arguments.clean} was not written; check that the "
                "model suits the audio, or raise --max-doubt"
            )
        subset = data.subset(clean)
        with new_folder(arguments.clean) as folder:
            subset.write(folder)
        log.info("%s: %s", arguments.clean, size(len(clean), len(subset.speakers)))


def _describe(transcript: Transcript, worst: Mismatch | None) -> str:
    if worst is None:
        return "0.00"
    place = f"{worst.kind} {worst.start:.2f} {worst.end:.2f} {transcript.text_of(worst)}"
    return f"{worst.doubt:.2f} {place}".rstrip()


def _read_transcribed(folder: Path) -> DataDir:
    data = DataDir.read(folder)
    for name, table in (("text", data.text), ("wav.scp", data.wav)):
        if table is None:
            raise UserError(f"{folder} has no `{name}`; both the audio and its words are needed")
    return data
