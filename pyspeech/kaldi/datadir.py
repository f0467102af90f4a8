"""Kaldi data directories in memory: reading, writing, and cutting or joining them."""

import hashlib
import heapq
import logging
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pyspeech.errors import UserError, some
from pyspeech.kaldi import layout
from pyspeech.kaldi.layout import Segment as Segment
from pyspeech.kaldi.tables import format_lines, read_parsed, write_rows
from pyspeech.storage import atomic

log = logging.getLogger(__name__)

_FIELDS = {
    "utt2spk": "utt2spk",
    "text": "text",
    "wav.scp": "wav",
    "segments": "segments",
    "feats.scp": "feats",
    "cmvn.scp": "cmvn",
}


@dataclass(frozen=True)
class DataDir:
    """The tables of a data directory. `other` holds those without a field, by file name."""

    utt2spk: dict[str, str]
    text: dict[str, str] | None = None
    wav: dict[str, str] | None = None
    segments: dict[str, Segment] | None = None
    feats: dict[str, str] | None = None
    cmvn: dict[str, str] | None = None
    other: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a directory, even an unsorted one, provided that its tables list the same ids."""
        names = layout.table_names(path)
        quoted = shlex.quote(str(path))
        advice = f"`pyspeech data validate {quoted}` lists every fault"
        if "utt2spk" not in names:
            raise UserError(f"{path}: no utt2spk; {advice}")
        tables = {
            name: read_parsed(
                path / name, Segment.parse if name == "segments" else layout.value_parser(name)
            )
            for name in names
        }
        data = cls._from_tables(tables)
        if not data.utt2spk:
            raise UserError(f"{path}: no utterances, as utt2spk is empty; {advice}")
        expected = data._expected_keys(data.utt2spk)
        for name, table in tables.items():
            keys = expected[layout.key_kind(name)]
            if fault := layout.disagreement(name, table, keys, "segments" in tables):
                raise UserError(
                    f"{path / name} {fault}; {advice}, and `pyspeech data fix {quoted}` keeps "
                    "the utterances that all tables share"
                )
        return data

    def write(self, path: Path) -> None:
        """Write the tables and spk2utt into a folder, leaving its other files as they are."""
        spk2utt = {speaker: " ".join(group) for speaker, group in self.spk2utt.items()}
        tables = {**self._tables(), "spk2utt": spk2utt}
        for name, table in tables.items():
            for _ in format_lines(path / name, table):
                pass  # Check every table before writing any.
        path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as files:  # No table is replaced until the disk has taken them all.
            for name, table in tables.items():
                write_rows(files.enter_context(atomic.writing(path / name)), path / name, table)

    @property
    def utterances(self) -> list[str]:
        return sorted(self.utt2spk)

    @property
    def speakers(self) -> list[str]:
        return sorted(set(self.utt2spk.values()))

    @property
    def spk2utt(self) -> dict[str, list[str]]:
        return layout.speaker_table(self.utt2spk)

    def subset(self, utterances: Iterable[str]) -> Self:
        """Keep these utterances, with only the speakers and recordings that they use."""
        wanted = dict.fromkeys(sorted(utterances))
        if unknown := [utterance for utterance in wanted if utterance not in self.utt2spk]:
            raise UserError(f"no such utterances in the data directory: {some(unknown)}")
        expected = self._expected_keys({utterance: self.utt2spk[utterance] for utterance in wanted})
        return self._from_tables(
            {
                name: {key: table[key] for key in sorted(expected[layout.key_kind(name)])}
                for name, table in self._tables().items()
            }
        )

    def split(self, n: int) -> list[Self]:
        """Cut into `n` parts of similar size, keeping speakers whole if there are `n` of them."""
        if not 1 <= n <= len(self.utt2spk):
            raise UserError(
                f"cannot split into {n} parts; choose from 1 to {len(self.utt2spk)}, "
                "the number of utterances"
            )
        groups = list(self.spk2utt.values())
        if len(groups) < n:
            groups = [[utterance] for utterance in self.utterances]
        parts: list[list[str]] = [[] for _ in range(n)]
        sizes = [(0, index) for index in range(n)]
        for group in sorted(groups, key=len, reverse=True):
            size, smallest = sizes[0]
            parts[smallest] += group
            heapq.heapreplace(sizes, (size + len(group), smallest))
        return [self.subset(part) for part in parts]

    @classmethod
    def _from_tables(cls, tables: Mapping[str, Any]) -> Self:
        fields = {_FIELDS[name]: table for name, table in tables.items() if name in _FIELDS}
        other = {name: table for name, table in tables.items() if name not in _FIELDS}
        return cls(**fields, other=other)

    def _tables(self) -> dict[str, dict[str, Any]]:
        fields = {name: getattr(self, attribute) for name, attribute in _FIELDS.items()}
        return {name: table for name, table in fields.items() if table is not None} | self.other

    def _expected_keys(self, utt2spk: Mapping[str, str]) -> dict[layout.Kind, Collection[str]]:
        if self.segments is None:
            return layout.expected_keys(utt2spk, None)
        recordings = {self.segments[key].recording for key in utt2spk if key in self.segments}
        return layout.expected_keys(utt2spk, recordings)


def combine(dirs: Sequence[DataDir]) -> DataDir:
    """Join directories. An id may recur with the same value; a table must be in all of them."""
    if any(data.segments is not None for data in dirs):
        dirs = [_with_segments(data) for data in dirs]
    parts = [data._tables() for data in dirs]
    combined = {}
    for name in sorted({name for part in parts for name in part}):
        if not all(name in part for part in parts):
            log.warning("leaving out %s, which only some of the directories have", name)
            continue
        table = {key: value for part in parts for key, value in part[name].items()}
        clashes = [(k, v) for part in parts for k, v in part[name].items() if table[k] != v]
        if not clashes:
            combined[name] = {key: table[key] for key in sorted(table)}
        elif name == "cmvn.scp":
            log.warning("leaving out cmvn.scp, as the directories share speakers; compute it again")
        else:
            key, value = clashes[0]
            raise UserError(
                f"the directories disagree in {name}: {key} is '{value}' in one and "
                f"'{table[key]}' in another; give each directory ids of its own"
            )
    return DataDir._from_tables(combined)


def hold_out_speakers(data: DataDir, share: float) -> tuple[DataDir, DataDir]:
    """Hold out whole speakers with about `share` of the utterances. Return (rest, held out).

    If whole speakers cannot come within a factor of two of that, utterances are sampled instead.
    """
    total = len(data.utt2spk)
    if total < 2:
        raise UserError("at least 2 utterances are needed to hold some out")
    target = min(max(round(share * total), 1), total - 1)
    # A speaker's copies at other speeds go with the speaker.
    spk2utt = layout.speaker_table({u: layout.unperturbed(s) for u, s in data.utt2spk.items()})
    held: list[str] = []
    for speaker in _shuffled(spk2utt):
        size = len(held) + len(spk2utt[speaker])
        if size < total and abs(size - target) < abs(len(held) - target):
            held += spk2utt[speaker]
    if 2 * len(held) < target:
        log.warning(
            "too few speakers (%d) to hold any out; holding out %d utterances instead, whose "
            "results will be better than those of unseen speakers",
            len(spk2utt),
            target,
        )
        held = _shuffled(data.utt2spk)[:target]
    return data.subset(data.utt2spk.keys() - held), data.subset(held)


def _with_segments(data: DataDir) -> DataDir:
    if data.segments is not None:
        return data
    return replace(data, segments={key: Segment(key, 0.0) for key in data.utterances})


def _shuffled(ids: Iterable[str]) -> list[str]:
    """Order ids by their hashes: unrelated to their spelling, and the same on every machine."""
    return sorted(ids, key=lambda name: hashlib.sha256(name.encode()).digest())
