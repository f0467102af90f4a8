"""Verification trials and their scores: reading them, writing them, and making them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.errors import UserError, some
from pyspeech.scoring.verification import Floats
from pyspeech.storage import atomic, textfile

_KALDI_LABELS = {"target": True, "nontarget": False}
_VOXCELEB_LABELS = {"1": True, "0": False}
_AUDIO_PATH = re.compile(r"(.+)\.(?:wav|m4a|flac)")


def voxceleb_id(name: str) -> str:
    """Spell a path of VoxCeleb's lists as an id: `id1/video/01.wav` is `id1-video-01`."""
    path = _AUDIO_PATH.fullmatch(name)
    return path[1].replace("/", "-") if path else name


@dataclass(frozen=True)
class Trials:
    names: Sequence[str]
    pairs: NDArray[np.int64]
    """(trials, 2): the indices in `names` of the enrolment and of the test."""
    targets: NDArray[np.bool_]
    """Whether both are of one speaker."""

    @classmethod
    def read(cls, path: Path) -> "Trials":
        """Read Kaldi's `enrol test target|nontarget`, or VoxCeleb's `1|0 enrol test`."""
        indices: dict[str, int] = {}
        sides, targets, numbers = [], [], []
        expected = "`enrol test target|nontarget` or `1|0 enrol test`"
        for number, (first, second, third) in _rows(path, expected):
            if third in _KALDI_LABELS:
                enrol, test, target = first, second, _KALDI_LABELS[third]
            elif first in _VOXCELEB_LABELS:
                enrol, test, target = second, third, _VOXCELEB_LABELS[first]
            else:
                raise UserError(f"{path}, line {number}: expected {expected}")
            sides.append(indices.setdefault(enrol, len(indices)))
            sides.append(indices.setdefault(test, len(indices)))
            targets.append(target)
            numbers.append(number)
        trials = cls(list(indices), np.array(sides).reshape(-1, 2), np.array(targets, bool))
        if not trials.has_both_kinds:
            raise UserError(f"{path}: error rates need both target and nontarget trials")
        _refuse_contradictions(path, _keys(trials.pairs), trials.targets, numbers, "labels")
        return trials

    @classmethod
    def among(cls, utt2spk: Mapping[str, str], most: int) -> "Trials":
        """All pairs of utterances, or if too many, a fixed sample with up to half targets."""
        names = sorted(utt2spk, key=lambda name: (utt2spk[name], name))
        _, sizes = np.unique([utt2spk[name] for name in names], return_counts=True)
        # An utterance is paired with the rest of its speaker's, and with those of later speakers.
        following, ends = np.arange(len(names)) + 1, np.repeat(np.cumsum(sizes), sizes)
        same, different = ends - following, len(names) - ends
        random = np.random.default_rng(0)
        targets = _sample_pairs(
            following, same, max(most // 2, most - int(different.sum())), random
        )
        others = _sample_pairs(ends, different, most - len(targets), random)
        pairs = np.concatenate([targets, others])
        order = np.argsort(_keys(pairs))
        return cls(names, pairs[order], order < len(targets))

    @property
    def has_both_kinds(self) -> bool:
        return 0 < int(self.targets.sum()) < len(self.targets)

    def matched_to(self, known: Iterable[str], source: Path, place: str) -> "Trials":
        """Spell each name as it is among the known ones, and refuse any that is not there."""
        spellings = {name: name for name in known}
        found = [spellings.get(name) or spellings.get(voxceleb_id(name)) for name in self.names]
        if absent := [name for name, spelt in zip(self.names, found, strict=True) if not spelt]:
            raise UserError(f"{source} names {some(absent)}, which {place} lacks; correct the list")
        return replace(self, names=list(filter(None, found)))

    def write(self, path: Path) -> None:
        self._write(path, ("target" if same else "nontarget" for same in self.targets.tolist()))

    def write_scores(self, path: Path, scores: Floats) -> None:
        self._write(path, (f"{score:.9g}" for score in scores.tolist()))

    def _write(self, path: Path, values: Iterable[str]) -> None:
        names, rows = self.names, zip(*self.pairs.T.tolist(), values, strict=True)
        atomic.write_text(path, "".join(f"{names[a]} {names[b]} {value}\n" for a, b, value in rows))

    def read_scores(self, path: Path) -> Floats:
        """Each trial's score, from lines of `enrol test score` in any order, perhaps among more."""
        pairs, scores, numbers = _read_scores(path, self.names)
        keys, wanted = _keys(pairs), _keys(self.pairs)
        _refuse_contradictions(path, keys, scores, numbers, "scores")
        if len(unscored := self.pairs[~np.isin(wanted, keys)]):
            listed = some((f"`{self.names[a]} {self.names[b]}`" for a, b in unscored.tolist()), 3)
            raise UserError(f"{path} has no score for {listed}; score every trial")
        order = np.argsort(keys)
        return scores[order[np.searchsorted(keys[order], wanted)]]


def _rows(path: Path, expected: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in textfile.read_lines(path):
        fields = textfile.words(line)
        if len(fields) != 3:
            raise UserError(f"{path}, line {number}: expected {expected}, not {len(fields)} fields")
        yield number, fields


class _Indices(dict[str, int]):
    """Name to index. A VoxCeleb path shares its id's index, and an unknown name gets a new one."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__({voxceleb_id(name): place for place, name in enumerate(names)})
        self.update({name: place for place, name in enumerate(names)})

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, self.get(voxceleb_id(name), len(self)))


def _read_scores(path: Path, names: Sequence[str]) -> tuple[NDArray[np.int64], Floats, list[int]]:
    indices, sides, scores, numbers = _Indices(names), [], [], []
    for number, (enrol, test, text) in _rows(path, "`enrol test score`"):
        try:
            score = float(text)
        except ValueError:
            score = math.nan
        if not math.isfinite(score):
            raise UserError(f"{path}, line {number}: expected a score such as -1.5, not {text}")
        sides += [indices[enrol], indices[test]]
        scores.append(score)
        numbers.append(number)
    return np.array(sides, np.int64).reshape(-1, 2), np.array(scores), numbers


def _keys(pairs: NDArray[np.int64]) -> NDArray[np.int64]:
    return pairs[:, 0] << 32 | pairs[:, 1]


def _refuse_contradictions(
    path: Path, keys: NDArray[np.int64], values: np.ndarray, numbers: Sequence[int], what: str
) -> None:
    order = np.argsort(keys, kind="stable")
    clashes = np.flatnonzero((np.diff(keys[order]) == 0) & (np.diff(values[order]) != 0))
    if len(clashes):
        first, second = (numbers[row] for row in order[clashes[0] :][:2])
        raise UserError(f"{path}, lines {first} and {second}: one trial has two {what}; remove one")


def _sample_pairs(
    firsts: NDArray[np.int64], counts: NDArray[np.int64], most: int, random: np.random.Generator
) -> NDArray[np.int64]:
    """Sample distinct pairs (i, j), where j is one of `counts[i]` values from `firsts[i]` on.

    Pairs are sampled by index, since all pairs of a large set would not fit in memory.
    """
    total, starts = int(counts.sum()), np.cumsum(counts) - counts
    chosen = random.choice(total, min(most, total), replace=False)
    rows = np.searchsorted(starts, chosen, side="right") - 1
    return np.column_stack([rows, firsts[rows] + chosen - starts[rows]])
