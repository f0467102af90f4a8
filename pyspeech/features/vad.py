"""Voice activity detection by energy, with the rule and options of Kaldi's compute-vad."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from pyspeech.features.settings import PITCH_FEATURES, FeatureSettings
from pyspeech.settings import Settings


class VadSettings(Settings):
    energy_threshold: float = 5.5
    """The constant term of the log-energy threshold."""
    energy_mean_scale: float = Field(0.5, ge=0)
    """The threshold is `energy_threshold` plus this factor times the mean log energy."""
    frames_context: int = Field(2, ge=0, le=1000)
    """Context frames on each side that are used in a frame's decision."""
    proportion_threshold: float = Field(0.12, gt=0, lt=1)
    """A frame is speech if this fraction of the frames in its context exceed the threshold."""


def log_energy(features: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """(frames, features) to (frames,): the energy or zeroth cepstrum, or the filters' total."""
    if settings.kind == "waveform":
        energy = np.square(features, dtype=np.float64).sum(axis=1)
        # Compression may turn zeros into a constant, which is less than one step of 16 bits.
        energy[np.abs(features).max(axis=1) <= 0.5] = 0
        return np.asarray(np.log(np.maximum(energy, np.finfo(np.float32).eps)))
    spectral = features[:, :-PITCH_FEATURES] if settings.pitch else features
    if settings.use_energy or settings.kind != "fbank":
        return spectral[:, -1 if settings.htk_compat else 0]
    energies = np.exp(spectral, dtype=np.float64) if settings.use_log_fbank else spectral
    return np.asarray(np.log(np.maximum(energies.sum(axis=1), np.finfo(np.float32).eps)))


def is_speech(energy: np.ndarray, settings: VadSettings) -> NDArray[np.bool_]:
    """A decision for each frame, from its log energy."""
    loud = energy > settings.energy_threshold + settings.energy_mean_scale * energy.mean()
    loud_before = np.append(0, np.cumsum(loud))
    frames = np.arange(len(energy))
    first = np.maximum(frames - settings.frames_context, 0)
    end = np.minimum(frames + settings.frames_context + 1, len(energy))
    return np.asarray(
        loud_before[end] - loud_before[first] >= settings.proportion_threshold * (end - first)
    )
