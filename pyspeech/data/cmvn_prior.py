"""Speaker statistics for a recording that comes alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.features.settings import FeatureSettings
from pyspeech.features.silence import is_audible, level_columns
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.tables import read_table
from pyspeech.storage.records import Format

_FORMAT = Format("typical speaker", 1)
_FILE_NAME = "typical_speaker.json"
_SPEAKERS_SAMPLED = 1000
PRIOR_FRAMES = 50.0
"""How many of a recording's own frames the typical speaker is worth.

In benchmarks/single_files.py, more gains little on the same microphone and loses much on another.
"""


@dataclass(frozen=True)
class CmvnPrior:
    """The average over training speakers of their means and of their variances."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]

    @classmethod
    def of(cls, features: Path) -> "CmvnPrior":
        speakers = list(read_table(features / "cmvn.scp").items())
        sample = speakers[:: -(-len(speakers) // _SPEAKERS_SAMPLED)]
        return cls(*np.mean([_moments(read_matrix(*entry)) for entry in sample], axis=0))

    def write(self, model: Path) -> None:
        record = {"mean": self.mean.tolist(), "variance": self.variance.tolist()}
        _FORMAT.write(model / _FILE_NAME, record)

    @classmethod
    def read(cls, model: Path) -> "CmvnPrior":
        record = _FORMAT.read(model / _FILE_NAME)
        return cls(np.array(record["mean"]), np.array(record["variance"]))

    def audible(self, features: NDArray[np.float32], settings: FeatureSettings) -> NDArray[np.intp]:
        """Number the frames, but for those far quieter than any background in training."""
        return np.flatnonzero(is_audible(features, settings, self.variance))

    def adapted(
        self, statistics: NDArray[np.float64], settings: FeatureSettings
    ) -> NDArray[np.float64]:
        """Guess a speaker's CMVN statistics from one recording's.

        A short recording's own mean is mostly that of its few sounds, so it is drawn towards the
        typical speaker's, at the recording's gain.
        """
        heard, typical = _moments(statistics), np.array([self.mean, self.variance])
        if len(columns := level_columns(settings, len(self.mean))):
            typical[0, columns] += (heard[0] - self.mean)[columns].mean()
        frames = statistics[0, -1]
        own = frames / (frames + PRIOR_FRAMES)
        mean, variance = own * heard + (1 - own) * typical
        return np.array([[*mean, 1.0], [*(variance + mean**2), 0.0]])


def _moments(statistics: NDArray[np.float64]) -> NDArray[np.float64]:
    mean, square = statistics[:, :-1] / statistics[0, -1]
    return np.array([mean, square - mean**2])
