"""`pyspeech data`: import, describe, check, repair, cut and join data directories."""

import argparse
import logging
from collections.abc import Callable, Collection
from pathlib import Path

from pyspeech.cli import data_cleaning, data_import
from pyspeech.cli.new_directories import new_folder, require_new, size
from pyspeech.errors import UserError, some
from pyspeech.kaldi.datadir import DataDir, combine
from pyspeech.kaldi.fix import fix
from pyspeech.kaldi.split import write_split
from pyspeech.kaldi.tables import read_rows
from pyspeech.kaldi.validate import Severity, validate

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(
        name: str, action: Callable[[argparse.Namespace], int | None], summary: str
    ) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        return command

    summary = "make a directory from a folder of recordings, a table or a manifest"
    data_import.add_import_arguments(add("import", data_import.run_import, summary))

    summary = "show a directory's hours, speakers and characters, and what looks wrong"
    data_import.add_info_arguments(add("info", data_import.run_info, summary))

    command = add("validate", _validate, "list every fault of a directory")
    command.add_argument("folder", metavar="DIR", type=Path)

    command = add("fix", _fix, "repair a directory in place, keeping the old files in DIR/.backup")
    command.add_argument("folder", metavar="DIR", type=Path)

    command = add("subset", _subset, "copy some of the utterances into a new directory")
    command.add_argument("folder", metavar="DIR", type=Path)
    command.add_argument("destination", metavar="NEW_DIR", type=Path)
    choice = command.add_mutually_exclusive_group(required=True)
    choice.add_argument("--utt-list", metavar="FILE", type=Path, help="utterances, one a line")
    choice.add_argument("--spk-list", metavar="FILE", type=Path, help="speakers, one a line")
    choice.add_argument("--count", metavar="N", type=int, help="N evenly spaced utterances")

    command = add("split", _split, "cut a directory into DIR/splitN/1 to DIR/splitN/N")
    command.add_argument("folder", metavar="DIR", type=Path)
    command.add_argument("parts", metavar="N", type=int)

    command = add("combine", _combine, "join directories into a new one")
    command.add_argument("destination", metavar="NEW_DIR", type=Path)
    command.add_argument("folders", metavar="DIR", type=Path, nargs="+")

    summary = "cut long recordings into training utterances, and keep those that match their text"
    data_cleaning.add_segment_arguments(add("segment", data_cleaning.run_segment, summary))

    summary = "rank utterances by how doubtful their transcripts are"
    data_cleaning.add_check_arguments(add("check", data_cleaning.run_check, summary))


def run(arguments: argparse.Namespace) -> int | None:
    status: int | None = arguments.action(arguments)
    return status


def _validate(arguments: argparse.Namespace) -> int:
    report = validate(arguments.folder)
    for fault in report.faults:
        print(f"{fault.severity}: {fault.description}")
    if report.valid:
        verdict = "valid"
    elif any(fault.severity is Severity.ERROR for fault in report.faults):
        verdict = "not valid"
    else:
        verdict = "pyspeech can use it, but Kaldi's scripts would object"
    print(f"{arguments.folder}: {size(report.utterances, report.speakers)}; {verdict}")
    return 0 if report.valid else 1


def _fix(arguments: argparse.Namespace) -> None:
    repair = fix(arguments.folder)
    for fault in validate(arguments.folder).faults:
        log.warning("left as it is: %s", fault.description)
    outcome = "nothing to change"
    if repair.backup:
        outcome = f"wrote {', '.join(repair.written)}; the old files are in {repair.backup}"
    print(f"{arguments.folder}: kept {repair.kept} of {repair.total} utterances; {outcome}")


def _subset(arguments: argparse.Namespace) -> None:
    require_new(arguments.destination, [arguments.folder])
    data = DataDir.read(arguments.folder)
    utterances = data.utterances
    if arguments.utt_list:
        chosen = _listed(arguments.utt_list, data.utt2spk, "utterances")
    elif arguments.spk_list:
        spk2utt = data.spk2utt
        speakers = _listed(arguments.spk_list, spk2utt, "speakers")
        chosen = [utterance for speaker in speakers for utterance in spk2utt[speaker]]
    elif 1 <= arguments.count <= len(utterances):
        chosen = [
            utterances[i * len(utterances) // arguments.count] for i in range(arguments.count)
        ]
    else:
        raise UserError(f"--count {arguments.count}: choose from 1 to {len(utterances)}")
    _write(data.subset(chosen), arguments.destination)


def _split(arguments: argparse.Namespace) -> None:
    parts = DataDir.read(arguments.folder).split(arguments.parts)
    destination, backup = write_split(arguments.folder, parts)
    sizes = [len(part.utt2spk) for part in parts]
    earlier = f"; the earlier tables that differed are in {backup}" if backup else ""
    print(f"{destination}: parts of {min(sizes)} to {max(sizes)} utterances{earlier}")


def _combine(arguments: argparse.Namespace) -> None:
    require_new(arguments.destination, arguments.folders)
    _write(combine([DataDir.read(folder) for folder in arguments.folders]), arguments.destination)


def _listed(path: Path, known: Collection[str], what: str) -> list[str]:
    ids = [key for _, key, _ in read_rows(path)]
    if not ids:
        raise UserError(f"{path}: empty; expected {what}, one a line")
    if unknown := [key for key in ids if key not in known]:
        raise UserError(f"{path}: the directory has no such {what} as {some(unknown)}; remove them")
    return ids


def _write(data: DataDir, destination: Path) -> None:
    with new_folder(destination) as folder:
        data.write(folder)
    print(f"{destination}: {size(len(data.utt2spk), len(data.speakers))}")
