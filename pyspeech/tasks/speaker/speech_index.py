"""Which frames of each training utterance hold speech, and their CMVN statistics.

A crop depends on both, and without them would have to read its whole utterance. The index only
saves work: a crop is the same with and without it.
"""

import json
import os
import shutil
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.crops import crop, crop_start
from pyspeech.data.inputs import FeatureSet, Matrix, with_context
from pyspeech.experiment.system import Job
from pyspeech.features import cmvn
from pyspeech.progress import Progress
from pyspeech.storage import atomic, stamps
from pyspeech.storage.records import Damaged, Format
from pyspeech.tasks.speaker.settings import SpeakerConfig
from pyspeech.tasks.speaker.speech import speech_frames

FORMAT = Format("speech index", 1)
_LONGEST_HEADER = 200


def index_path(targets: Path, features: Path, config: SpeakerConfig) -> Path:
    """The index of a set's features. Its name changes with them and with the VAD's settings."""
    tables = stamps.digest_files([features / stamps.FILE_NAME, features / "utt2num_frames"])
    key = stamps.digest([tables, config.vad and config.vad.model_dump()])
    return targets / f"speech-{key[:8]}.index"


def write_part(path: Path, job: Job, features: FeatureSet, config: SpeakerConfig) -> None:
    """Index a job's share of the utterances. They are consecutive, so parts join end to end."""
    names = list(features.frames)
    share = names[len(names) * (job.number - 1) // job.count : len(names) * job.number // job.count]
    progress = Progress("finding speech", len(share))
    with atomic.writing(_part(path, job.number)) as file:
        for done, name in enumerate(share):
            progress.reach(done)
            stored = features.read_stored(name)
            speech = speech_frames(stored, config)
            file.write(cmvn.statistics(stored[speech]).astype("<f8").tobytes())
            file.write(np.packbits(speech).tobytes())


def join_parts(path: Path, count: int, features: FeatureSet) -> None:
    """A line of JSON, then for each utterance its statistics and a bit for each frame."""
    width = features.read_stored(next(iter(features.frames))).shape[1]
    parts = [_part(path, number) for number in range(1, count + 1)]
    with atomic.writing(path) as file:
        file.write(json.dumps(FORMAT.tag({"width": width})).encode() + b"\n")
        for part in parts:
            with part.open("rb") as records:
                shutil.copyfileobj(records, file)
    for part in parts:
        part.unlink()


def _part(path: Path, number: int) -> Path:
    return path.with_suffix(f".{number}.part")


class SpeechIndex:
    """An index that stays on disk. It reads by offset, so forked workers may share it."""

    def __init__(self, path: Path, features: FeatureSet) -> None:
        self._file = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._file)
        header = os.pread(self._file, _LONGEST_HEADER, 0).partition(b"\n")[0]
        self._values = 2 * (int(FORMAT.untag(json.loads(header), path)["width"]) + 1)
        sizes = 8 * self._values + -(-np.fromiter(features.frames.values(), np.int64) // 8)
        self._edges = len(header) + 1 + np.append(0, np.cumsum(sizes))
        if self._edges[-1] != os.fstat(self._file).st_size:
            raise FORMAT.damaged(path, "its size does not fit the features")
        self._features = features
        self._names: Sequence[str] = list(features.frames)

    @classmethod
    def open(cls, path: Path, features: FeatureSet) -> Self | None:
        """None if the index is missing or damaged."""
        try:
            return cls(path, features)
        except (FileNotFoundError, Damaged, ValueError, KeyError, TypeError):
            return None

    def read_crop(self, item: int, length: int, seed: int) -> Matrix:
        """A crop of an item's network input, from only the stored frames that it depends on."""
        speech, statistics = self._record(item)
        settings = self._features.settings
        total = -(-len(speech) // settings.skip)
        if total < length:
            return crop(self._input(item, speech, statistics), length, seed)
        reach = 2 * settings.deltas + settings.splice + settings.stack - 1
        start, margin = crop_start(total, length, seed), -(-reach // settings.skip)
        first = max(0, start - margin)
        rows = speech[first * settings.skip : (start + length + margin) * settings.skip]
        return self._input(item, rows, statistics)[start - first :][:length]

    def _record(self, item: int) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        start, end = self._edges[item : item + 2].tolist()
        record = os.pread(self._file, end - start, start)
        bits = np.frombuffer(record, np.uint8, offset=8 * self._values)
        statistics = np.frombuffer(record, "<f8", self._values).reshape(2, -1)
        return np.flatnonzero(np.unpackbits(bits).view(bool)), statistics

    def _input(self, item: int, rows: NDArray[np.int64], statistics: np.ndarray) -> Matrix:
        settings = self._features.settings
        frames = self._features.read_stored(self._names[item], rows)
        if settings.cmvn != "corpus":
            frames = cmvn.normalise(frames, statistics, variance=settings.variance)
        return with_context(frames, settings)
