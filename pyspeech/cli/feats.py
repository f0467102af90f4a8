"""`pyspeech feats copy`: copy matrices and vectors between archives of any form."""

import argparse
import logging

from pyspeech.errors import UserError
from pyspeech.kaldi import codec
from pyspeech.kaldi.archive import ArchiveWriter, read_archive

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
    entries = read_archive(arguments.rspecifier)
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
