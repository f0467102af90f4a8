"""Labels as stage 2 stores them: Kaldi archives of state or token ids, in a folder per set."""

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.errors import UserError
from pyspeech.experiment.system import take_parts
from pyspeech.kaldi.archive import ArchiveWriter, read_int_vector
from pyspeech.kaldi.indexed import IndexedTable
from pyspeech.kaldi.tables import read_lengths, write_table
from pyspeech.storage.records import Format

_COUNTS = Format("label counts", 1)
_LOCATIONS, _LENGTHS, _REPEATS = "ali.scp", "utt2num_labels", "utt2num_repeats"

Labelled = tuple[str, NDArray[np.int32]]


@dataclass(frozen=True)
class Labels:
    """The number of labels of each utterance, and a way to get them."""

    lengths: Mapping[str, int]
    read: Callable[[str], NDArray[np.int32]]
    repeats: Mapping[str, int] = field(default_factory=dict)
    """For tokens: how many equal the one before, in those utterances where any does."""

    @classmethod
    def open(cls, folder: Path) -> "Labels":
        locations, lengths = IndexedTable(folder / _LOCATIONS), read_lengths(folder / _LENGTHS)
        repeats = read_lengths(folder / _REPEATS) if (folder / _REPEATS).exists() else {}
        return cls(lengths, lambda name: read_int_vector(name, locations[name]), repeats)


def write_part(folder: Path, job: int, labels: Iterable[Labelled]) -> None:
    """Write one job's archive, and its share of each table."""
    folder.mkdir(exist_ok=True)
    lengths, counts = {}, Counter[int]()
    with ArchiveWriter(folder / f"ali.{job}.ark", folder / f"{_LOCATIONS}.{job}") as writer:
        for utterance, sequence in labels:
            writer.write(utterance, sequence)
            lengths[utterance] = len(sequence)
            counts.update(sequence.tolist())
    write_table(folder / f"{_LENGTHS}.{job}", lengths)
    write_table(folder / f"counts.{job}", {str(label): n for label, n in counts.items()})


def join_parts(folder: Path, states: int) -> None:
    """Join the jobs' tables, for a model with so many outputs."""
    for name in (_LOCATIONS, _LENGTHS):
        if not (table := dict(take_parts(folder, f"{name}.[0-9]*"))):
            raise UserError(
                f"no utterance of the {folder.name} set could be labelled; see the warnings"
            )
        write_table(folder / name, table)
    counts = [0] * states
    for label, count in take_parts(folder, "counts.[0-9]*"):
        counts[int(label)] += int(count)
    _COUNTS.write(folder / "counts.json", {"counts": counts})


def write_tokens(folder: Path, sentences: Iterable[tuple[str, Sequence[int]]], size: int) -> None:
    """Write a whole set's tokens, from a vocabulary of this size."""
    repeats = {}

    def note_repeats(utterance: str, tokens: Sequence[int]) -> Labelled:
        if count := sum(map(operator.eq, tokens, tokens[1:])):
            repeats[utterance] = count
        return utterance, np.array(tokens, np.int32)

    write_part(folder, 1, (note_repeats(*sentence) for sentence in sentences))
    join_parts(folder, size)
    write_table(folder / _REPEATS, repeats)


def read_counts(folder: Path) -> NDArray[np.int64]:
    return np.array(_COUNTS.read(folder / "counts.json")["counts"], np.int64)
