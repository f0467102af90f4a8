"""One set's way through stage 1: split into parts, computed by jobs, and joined again."""

import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.experiment.layout import TRAIN, Experiment
from pyspeech.features.extract import extract, loudness_file
from pyspeech.features.hidden_states import LOUDNESS_TABLE, HiddenStates
from pyspeech.features.settings import FeatureSettings
from pyspeech.features.speed import perturb_tables
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.stages.feature_statistics import (
    FeatureStatistics,
    accumulate_statistics,
    add_up_statistics,
    check_statistics,
)
from pyspeech.storage import atomic, stamps

log = logging.getLogger(__name__)

SPLIT = "split"
_MADE = "made.scp"


def speeds_of(name: str, settings: FeatureSettings) -> Sequence[float]:
    return settings.speeds if name == TRAIN and settings.extractor != "existing" else (1.0,)


@dataclass(frozen=True)
class SetPart:
    """One job's part of a set."""

    name: str
    data: DataDir
    settings: FeatureSettings
    folder: Path
    archive: Path
    """Where the features go."""
    model: HiddenStates | None = None
    """What computes the kind `pretrained`."""

    @property
    def scp(self) -> Path:
        """Where their table goes."""
        return self.folder / _MADE

    def compute_features(self) -> None:
        """Write `archive` and `scp`. With `--feats existing` there is nothing to compute."""
        if self.settings.extractor != "existing":
            speeds = speeds_of(self.name, self.settings)
            extract(self.data, self.settings, speeds, self.archive, self.scp, self.model)

    def accumulate_statistics(self) -> None:
        """Read every matrix once: check it, fingerprint it, and add it to its speaker's sums."""
        feats = self.data.feats or read_table(self.scp)
        utt2spk = perturb_tables(self.data, speeds_of(self.name, self.settings)).utt2spk
        accumulate_statistics(feats, utt2spk, self.folder, self.settings.skip_bad)


class UnfinishedSet:
    """A set whose features must be made, in its empty `folder`."""

    def __init__(
        self,
        experiment: Experiment[Any],
        name: str,
        data: DataDir,
        on_finish: Callable[[dict[str, Any]], None],
    ) -> None:
        self.name, self.data, self.folder = name, data, experiment.features / name
        self._experiment, self._on_finish = experiment, on_finish
        self._parts: list[Path] = []

    def split(self, jobs: int) -> int:
        """Split the set for so many jobs, and return their number. None is left with no work."""
        needed = replace(self.data, text=None, cmvn=None, other={})
        for number, part in enumerate(needed.split(min(jobs, len(needed.utt2spk))), 1):
            self._parts.append(self.folder / SPLIT / str(number))
            part.write(self._parts[-1])
        self._parts.sort()
        return len(self._parts)

    def join_feats_scp(self) -> None:
        """Join the jobs' tables into `data`, which loses any utterance that they skipped."""
        self._found = FeatureStatistics.join(self._parts, self._experiment.data / self.name)
        frames = self._found.frames
        data = perturb_tables(self.data, speeds_of(self.name, self._experiment.config.features))
        if len(frames) < len(data.utt2spk):
            self._report_skipped(data.utt2spk.keys() - frames.keys(), len(data.utt2spk))
            data = data.subset(frames)
        made = (read_table(part / _MADE) for part in self._parts)
        feats = data.feats or {key: place for table in made for key, place in table.items()}
        self.data = replace(data, feats=feats, other={**data.other, "utt2num_frames": frames})
        tables = [loudness_file(part / _MADE) for part in self._parts]
        if all(table.exists() for table in tables):
            rows = {key: place for table in tables for key, place in read_table(table).items()}
            write_table(self.folder / LOUDNESS_TABLE, rows)

    def compute_cmvn(self) -> None:
        """Add up each speaker's statistics, unless the set came with a cmvn.scp of its own."""
        self._given = check_statistics(self.data.cmvn or {}, self._found.dimension)
        cmvn = self.data.cmvn or add_up_statistics(self._parts, self.folder.absolute())
        self.data = replace(self.data, cmvn=cmvn)

    def finish(self) -> None:
        """Write `data` to the folder as a data directory, and stamp it."""
        self.data.write(self.folder)
        shutil.rmtree(self.folder / SPLIT)
        frames, dimension = self._found.frames, self._found.dimension
        total = f"{sum(map(int, frames.values())):,}"
        log.info("%s: %d utterances, %s frames of %d", self.folder, len(frames), total, dimension)
        tables = stamps.digest_files([self.folder / "utt2spk", self.folder / "text"])
        content = stamps.digest([self._found.fingerprint, tables, *self._given])
        self._on_finish({"content": content, "dimension": dimension})
        self.data, self._found = DataDir({}), replace(self._found, frames={})  # They can be large.

    def _report_skipped(self, skipped: set[str], total: int) -> None:
        listing = self._experiment.folder / "log" / f"skipped.{self.name}.txt"
        atomic.write_text(listing, "".join(f"{utterance}\n" for utterance in sorted(skipped)))
        share, limit = len(skipped) / total, self._experiment.config.features.max_skipped_share
        summary = (
            f"{self._experiment.data / self.name}: skipped {len(skipped)} of {total} utterances "
            f"({share:.1%}), which {listing} lists"
        )
        if share > limit:
            raise UserError(
                f"{summary}. The limit is {limit:.0%}: mend the faults in the warnings, or raise "
                "features.max_skipped_share"
            )
        log.warning("%s", summary)
