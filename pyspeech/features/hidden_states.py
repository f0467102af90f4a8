"""A pretrained model's hidden states as features. Torch is loaded only once they are computed."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from pyspeech.features import native
from pyspeech.features.settings import FeatureSettings
from pyspeech.pretrained.architecture import STRIDE
from pyspeech.pretrained.sources import Source

FINAL_FOLDER = "feature_model"
"""Where `final/` keeps the model that made its features."""
LOUDNESS_TABLE = "loudness.scp"
"""Beside feats.scp: each frame's loudness, which hidden states do not show."""


class HiddenStates:
    def __init__(self, source: Source, settings: FeatureSettings, device: str = "cpu") -> None:
        self._source, self._settings, self._device = source, settings, device

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Turn samples on the 16-bit scale into as many frames as a filterbank would have."""
        frames = self._settings.count_frames(len(samples))
        states = np.arange(frames) * self._settings.shift_samples // STRIDE
        return np.asarray(self._encode(samples, int(states[-1]) + 1)[states])

    def save(self, folder: Path) -> None:
        from pyspeech.pretrained import encoder_files

        encoder_files.save(self._source, self._settings.layer, folder)

    @cached_property
    def _encode(self) -> Callable[[np.ndarray, int], np.ndarray]:
        from pyspeech.pretrained import encoder_files

        return encoder_files.load(self._source, self._settings.layer).to(self._device).states


def loudness(samples: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """The mean log filterbank energy of each frame, as (frames, 1)."""
    filterbank = native.compute(samples, FeatureSettings(frame_shift=settings.frame_shift))
    return np.asarray(filterbank.mean(axis=1, keepdims=True))
