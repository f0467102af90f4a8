"""Speaker statistics for a recording that comes alone."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.features.settings import PITCH_FEATURES, FeatureSettings
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.tables import read_table
from pyspeech.stored import Format

_FORMAT = Format("typical speaker", 1)
_FILE_NAME = "typical_speaker.json"
_SPEAKERS_SAMPLED = 1000
# From its loud frames down to its background, a recording spans 2 or 3 standard deviations.
_AUDIBLE_DEVIATIONS = 4
PRIOR_FRAMES = 50.0
"""How many of a recording's own frames the typical speaker is worth.

In benchmarks/single_files.py, more gains little on the same microphone and loses much on another.
"""


@dataclass(frozen=True)
class TypicalSpeaker:
    """The average over training speakers of their means and of their variances."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]

    @classmethod
    def of(cls, features: Path) -> "TypicalSpeaker":
        speakers = list(read_table(features / "cmvn.scp").items())
        sample = speakers[:: -(-len(speakers) // _SPEAKERS_SAMPLED)]
        return cls(*np.mean([_moments(read_matrix(*entry)) for entry in sample], axis=0))

    def write(self, model: Path) -> None:
        record = {"mean": self.mean.tolist(), "variance": self.variance.tolist()}
        _FORMAT.write(model / _FILE_NAME, record)

    @classmethod
    def read(cls, model: Path) -> "TypicalSpeaker":
        record = _FORMAT.read(model / _FILE_NAME)
        return cls(np.array(record["mean"]), np.array(record["variance"]))

    def audible(self, features: NDArray[np.float32], settings: FeatureSettings) -> NDArray[np.intp]:
        """Number the frames, but for those far quieter than any background in training.

        Such are digital silence and a noise gate's output, which would swamp the statistics.
        """
        columns = _level_columns(settings, len(self.mean))
        if not len(columns):
            return np.arange(len(features))
        level, deviation = features[:, columns].mean(axis=1), np.sqrt(self.variance[columns].mean())
        loud = np.percentile(np.unique(level), 95)
        return np.flatnonzero(level >= loud - _AUDIBLE_DEVIATIONS * deviation)

    def as_loud_as(
        self, statistics: NDArray[np.float64], settings: FeatureSettings
    ) -> "TypicalSpeaker":
        """The same speaker at a recording's gain."""
        mean, columns = self.mean.copy(), _level_columns(settings, len(self.mean))
        if len(columns):
            mean[columns] += (_moments(statistics)[0] - mean)[columns].mean()
        return replace(self, mean=mean)

    def adapted(self, statistics: NDArray[np.float64]) -> NDArray[np.float64]:
        """Guess a speaker's CMVN statistics from one recording's.

        A short recording's own mean is mostly that of its few sounds, so it is drawn towards the
        typical speaker's.
        """
        frames = statistics[0, -1]
        own = frames / (frames + PRIOR_FRAMES)
        mean, variance = own * _moments(statistics) + (1 - own) * np.array(
            [self.mean, self.variance]
        )
        return np.array([[*mean, 1.0], [*(variance + mean**2), 0.0]])


def _level_columns(settings: FeatureSettings, width: int) -> NDArray[np.intp]:
    """The features that a gain adds one constant to."""
    spectral = np.arange(width - PITCH_FEATURES * settings.pitch)
    if settings.kind == "fbank":
        return spectral if settings.use_log_fbank else spectral[:0]
    return spectral[-1:] if settings.htk_compat else spectral[:1]


def _moments(statistics: NDArray[np.float64]) -> NDArray[np.float64]:
    mean, square = statistics[:, :-1] / statistics[0, -1]
    return np.array([mean, square - mean**2])
