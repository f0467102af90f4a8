"""Detecting silent frames, such as zero padding, which would dominate CMVN statistics.

`has_signal` needs no model, so training can use it, but it finds only exact zeros. `is_audible`
also finds what a noise gate leaves, using the feature variances of a trained model's data.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pyspeech.features.settings import PITCH_FEATURES, FeatureSettings
from pyspeech.features.vad import log_energy

# A log energy. On the 16-bit scale, the least noise lies above 0, and zeros at about -12 or below.
DIGITAL_SILENCE = -8.0
# From its loud frames down to its background, a recording spans 2 or 3 standard deviations.
_AUDIBLE_DEVIATIONS = 4


def has_signal(features: np.ndarray, settings: FeatureSettings) -> NDArray[np.bool_]:
    """False for frames of digital silence, and for those whose windows overlap one."""
    if settings.extractor == "existing" or settings.kind == "pretrained":  # No level is known.
        return np.ones(len(features), bool)
    silent = log_energy(features, settings) < DIGITAL_SILENCE
    overlap = math.ceil(settings.frame_length / settings.frame_shift)
    near = np.convolve(silent, np.ones(2 * overlap + 1))[overlap : overlap + len(silent)]
    return np.asarray(near == 0)


def is_audible(
    features: np.ndarray, settings: FeatureSettings, variance: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """False for frames far quieter than any background, given the variances of the features."""
    columns = level_columns(settings, len(variance))
    if not len(columns):
        return np.ones(len(features), bool)
    level, deviation = features[:, columns].mean(axis=1), np.sqrt(variance[columns].mean())
    loud = np.percentile(np.unique(level), 95)
    return np.asarray(level >= loud - _AUDIBLE_DEVIATIONS * deviation)


def level_columns(settings: FeatureSettings, width: int) -> NDArray[np.intp]:
    """The feature dimensions that a change of gain shifts by the same constant."""
    if not settings.is_spectral:
        return np.arange(0)
    spectral = np.arange(width - PITCH_FEATURES * settings.pitch)
    if settings.kind == "fbank":
        return spectral if settings.use_log_fbank else spectral[:0]
    return spectral[-1:] if settings.htk_compat else spectral[:1]
