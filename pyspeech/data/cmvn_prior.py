"""Prior CMVN statistics, which smooth those of a single recording."""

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
"""The weight of the prior, in frames.

In benchmarks/single_files.py, a larger weight helps little with the training microphone, and hurts
a lot with another.
"""


@dataclass(frozen=True)
class CmvnPrior:
    """The means and the variances of the training speakers, averaged over speakers."""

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
        """The indices of the frames, except those far quieter than any training background."""
        return np.flatnonzero(is_audible(features, settings, self.variance))

    def adapted(
        self, statistics: NDArray[np.float64], settings: FeatureSettings
    ) -> NDArray[np.float64]:
        """Estimate a speaker's CMVN statistics from those of one recording.

        The mean of a short recording mostly reflects its few phones. So the statistics are
        interpolated with the prior, after the prior is shifted to the recording's gain.
        """
        observed, prior = _moments(statistics), np.array([self.mean, self.variance])
        if len(columns := level_columns(settings, len(self.mean))):
            prior[0, columns] += (observed[0] - self.mean)[columns].mean()
        frames = statistics[0, -1]
        weight = frames / (frames + PRIOR_FRAMES)
        mean, variance = weight * observed + (1 - weight) * prior
        return np.array([[*mean, 1.0], [*(variance + mean**2), 0.0]])


def _moments(statistics: NDArray[np.float64]) -> NDArray[np.float64]:
    mean, square = statistics[:, :-1] / statistics[0, -1]
    return np.array([mean, square - mean**2])
