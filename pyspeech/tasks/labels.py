"""Labels as stage 2 stores them: Kaldi archives of state or token ids, in a folder per set."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.errors import UserError
from pyspeech.kaldi.archive import ArchiveWriter, read_int_vector
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.stored import Format

_COUNTS = Format("label counts", 1)


@dataclass(frozen=True)
class Labels:
    """The number of labels of each utterance, and a way to get them."""

    lengths: Mapping[str, int]
    read: Callable[[str], NDArray[np.int32]]

    @classmethod
    def open(cls, folder: Path) -> "Labels":
        locations = read_table(folder / "ali.scp")
        lengths = {name: int(n) for name, n in read_table(folder / "utt2num_labels").items()}
        return cls(lengths, lambda name: read_int_vector(name, locations[name]))


def write_part(folder: Path, job: int, labels: Iterable[tuple[str, NDArray[np.int32]]]) -> None:
    folder.mkdir(exist_ok=True)
    with ArchiveWriter(folder / f"ali.{job}.ark", folder / f"ali.{job}.scp") as writer:
        for utterance, states in labels:
            writer.write(utterance, states)


def join_parts(folder: Path, states: int) -> None:
    """Make one table of the jobs' tables, and count each label."""
    parts = sorted(folder.glob("ali.*.scp"))
    locations = {name: place for part in parts for name, place in read_table(part).items()}
    if not locations:
        raise UserError(
            f"no utterance of the {folder.name} set could be labelled; see the warnings"
        )
    counts, lengths = np.zeros(states, np.int64), {}
    for utterance, location in locations.items():
        labels = read_int_vector(utterance, location)
        lengths[utterance] = len(labels)
        counts += np.bincount(labels, minlength=states)
    write_table(folder / "ali.scp", locations)
    write_table(folder / "utt2num_labels", lengths)
    _COUNTS.write(folder / "counts.json", {"counts": counts.tolist()})
    for part in parts:
        part.unlink()


def read_counts(folder: Path) -> NDArray[np.int64]:
    return np.array(_COUNTS.read(folder / "counts.json")["counts"], np.int64)
