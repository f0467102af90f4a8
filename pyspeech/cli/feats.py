"""`pyspeech feats copy`: copy matrices and vectors between archives of any form."""

import argparse
import logging
import os
from pathlib import Path

from pyspeech.cli.files import archive_files, refuse_replacing, replaced
from pyspeech.errors import UserError
from pyspeech.kaldi import codec, htk, streams, tables
from pyspeech.kaldi.archive import ArchiveWriter, Entries, read_ark, read_scp
from pyspeech.kaldi.specifiers import Location, ReadSpecifier, WriteSpecifier

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    summary = "copy matrices or vectors, as Kaldi's copy-feats does"
    copy = actions.add_parser("copy", help=summary, description=summary)
    copy.add_argument(
        "rspecifier", help="what to read: ark:FILE, scp:FILE, 'ark:COMMAND |', ark:- or htk:FILE"
    )
    copy.add_argument(
        "wspecifier", help="what to write: ark:FILE, ark,t:-, 'ark:| COMMAND' or ark,scp:ARK,SCP"
    )
    copy.add_argument(
        "--compression",
        type=int,
        choices=codec.COMPRESSION_METHODS,
        metavar="METHOD",
        help="compress matrices by one of Kaldi's lossy methods, 1 to 7; 1 is its usual one",
    )


def run(arguments: argparse.Namespace) -> None:
    given = ReadSpecifier.parse(arguments.rspecifier)
    _check_source(given, arguments.wspecifier)
    if given.kind == "ark":
        _copy(read_ark(given.source, permissive=given.permissive), arguments)
    else:
        with streams.as_file(given.source) as table:
            _check_listed(given, table, arguments.wspecifier)
            _copy(read_scp(table, permissive=given.permissive, kind=given.kind), arguments)


def _check_source(given: ReadSpecifier, wspecifier: str) -> None:
    """An archive or an scp may be replaced only by a whole copy of its own kind."""
    output = WriteSpecifier.parse(wspecifier)
    twin = None if given.permissive else {"ark": output.ark, "scp": output.scp}.get(given.kind)
    refuse_replacing((name for name in archive_files(wspecifier) if name != twin), [given.source])


def _check_listed(given: ReadSpecifier, table: Path, wspecifier: str) -> None:
    """An archive that the scp names may be replaced only with that scp, if it lists all of it."""
    outputs = archive_files(wspecifier)
    if not (table.is_file() and any(map(os.path.exists, outputs))):
        return
    rows = htk.read_scp(table) if given.kind == "htk" else tables.read_rows(table)
    locations = {key: Location.parse(value) for _, key, value in rows}
    sources = {location.source for location in locations.values()}
    output = WriteSpecifier.parse(wspecifier)
    if output.scp and replaced([output.scp], [table]):
        names = {name for name in sources if replaced([output.ark], [name])}
        whole = {k for k, at in locations.items() if at.source in names and at.ranges is None}
        if names and all(key in whole for key, _ in read_ark(Path(output.ark))):
            sources -= names
    refuse_replacing(outputs, sorted(sources))


def _copy(entries: Entries, arguments: argparse.Namespace) -> None:
    count = 0
    with ArchiveWriter.from_wspecifier(
        arguments.wspecifier, compression=arguments.compression
    ) as writer:
        for key, array in entries:
            writer.write(key, array)
            count += 1
        if not count:
            raise UserError(f"{arguments.rspecifier}: nothing to copy")
    log.info(f"copied {count} {'entry' if count == 1 else 'entries'}")
