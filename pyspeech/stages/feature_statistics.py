"""Stage 1 reads every matrix once: to check it, to fingerprint it, and for CMVN statistics.

Each job surveys its part of a set, in a folder of its own, and the stage joins their findings.
"""

import hashlib
import heapq
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from sys import intern
from typing import Self

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.features import cmvn
from pyspeech.kaldi.archive import ArchiveWriter, read_matrix
from pyspeech.kaldi.tables import read_rows, read_table, write_table

log = logging.getLogger(__name__)

_FINDINGS, _SUMS = "statistics", "sums.scp"


def accumulate_statistics(
    feats: Mapping[str, str], utt2spk: Mapping[str, str], part: Path, skip_bad: bool
) -> None:
    rows = {}
    sums: dict[str, np.ndarray] = {}
    for utterance, location in feats.items():
        try:
            matrix = read_matrix(utterance, location)
            if not matrix.size:
                raise UserError(f"{utterance} at {location}: the matrix is empty")
        except UserError as error:
            if not skip_bad:
                raise
            log.warning("skipped %s", error)
            continue
        rows[utterance] = f"{len(matrix)} {matrix.shape[1]} {_checksum(matrix)}"
        statistics = cmvn.statistics(matrix)
        total = sums.setdefault(utt2spk[utterance], statistics)
        # An odd size is reported once all sizes are known.
        if total is not statistics and total.shape == statistics.shape:
            total += statistics
    write_table(part / _FINDINGS, rows)
    with ArchiveWriter(part / "sums.ark", part / _SUMS) as writer:
        for speaker, total in sums.items():
            writer.write(speaker, total)


def _checksum(matrix: np.ndarray) -> str:
    return hashlib.sha256(matrix.tobytes()).hexdigest()[:16]


@dataclass(frozen=True)
class FeatureStatistics:
    """What the jobs found in a whole set. It does not depend on their number."""

    frames: dict[str, str]
    """The table `utt2num_frames`."""
    dimension: int
    fingerprint: str

    @classmethod
    def join(cls, parts: Sequence[Path], source: Path) -> Self:
        frames, by_dimension, content = {}, defaultdict(list), hashlib.sha256()
        tables = (read_rows(part / _FINDINGS) for part in parts)
        for _, key, row in heapq.merge(*tables, key=lambda entry: entry[1]):
            utterance, (length, dimension, _) = intern(key), row.split()
            frames[utterance] = intern(length)
            by_dimension[int(dimension)].append(utterance)
            content.update(f"{utterance} {row}\n".encode())
        if not frames:
            raise UserError(f"{source}: every utterance was skipped")
        usual = max(by_dimension, key=lambda size: len(by_dimension[size]))
        del by_dimension[usual]
        if odd := [f"{key} ({size})" for size, keys in by_dimension.items() for key in keys]:
            raise UserError(f"{source}: most features have {usual} columns, but not {some(odd)}")
        return cls(frames, usual, content.hexdigest())


def add_up_statistics(parts: Sequence[Path], folder: Path) -> dict[str, str]:
    """Write each speaker's CMVN statistics into a folder, and give the table `cmvn.scp`."""
    locations = defaultdict(list)
    for part in parts:
        for speaker, location in read_table(part / _SUMS).items():
            locations[speaker].append(location)
    with ArchiveWriter(folder / "cmvn.ark", folder / "cmvn.scp") as writer:
        for speaker, places in sorted(locations.items()):
            writer.write(speaker, np.sum([read_matrix(speaker, place) for place in places], axis=0))
    return read_table(folder / "cmvn.scp")


def check_statistics(table: Mapping[str, str], dimension: int) -> list[str]:
    """Refuse a `cmvn.scp` that does not fit the features, and give its entries' checksums."""
    checksums = []
    for speaker, location in table.items():
        matrix = read_matrix(speaker, location)
        if matrix.shape != (2, dimension + 1) or matrix[0, -1] <= 0:
            raise UserError(
                f"cmvn.scp: {speaker} at {location} is not statistics of {dimension} features; "
                "remove cmvn.scp, and stage 1 computes them"
            )
        checksums.append(_checksum(matrix))
    return checksums
