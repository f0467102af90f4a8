"""Kaldi's filterbanks and MFCCs, computed on many frames at once."""

import threading
import zlib
from functools import lru_cache

import numpy as np

from pyspeech.features.settings import FeatureSettings

_EPSILON = float(np.finfo(np.float32).eps)
# Frames are taken in blocks that stay in the processor's cache, however long the audio.
_BLOCK = 128


def compute(samples: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """Turn samples on the 16-bit scale, enough for a frame, into `(frames, features)`."""
    samples = samples.astype(np.float32)
    # Seeding from the audio makes dithered features the same in any job and any run.
    noise = np.random.default_rng(zlib.crc32(samples.data)) if settings.dither else None
    frames, analyser = _frames(samples, settings), _analyser(settings, threading.get_ident())
    blocks = []
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        if noise:
            block = block + settings.dither * noise.standard_normal(block.shape, np.float32)
        blocks.append(analyser.features(block))
    return np.concatenate(blocks)


def _frames(samples: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """View the audio as overlapping `(frames, window)`."""
    size, shift = settings.window_samples, settings.shift_samples
    count = settings.count_frames(len(samples))
    if not settings.snip_edges:
        samples = np.pad(samples, size, mode="symmetric")[size + shift // 2 - size // 2 :]
    strides = (shift * samples.itemsize, samples.itemsize)
    return np.ndarray((count, size), samples.dtype, samples, strides=strides)


class _Analyser:
    """Reuses its buffers, since the page faults of new ones cost as much as the arithmetic."""

    def __init__(self, settings: FeatureSettings) -> None:
        self._settings, size = settings, settings.fft_size
        self._is_fbank = settings.kind == "fbank"
        self._is_power = settings.use_power or not self._is_fbank
        self._window = window_of(settings).astype(np.float32)
        # The filters undo the transform's division by its size.
        gain = size**2 if self._is_power else size
        self._filters = (gain * mel_filters(settings)).astype(np.float32)
        self._cosines = _liftered_cosines(settings).astype(np.float32)
        self._centred, self._emphasised = np.empty((2, _BLOCK, len(self._window)), np.float32)
        self._shaped = np.zeros((_BLOCK, size), np.float32)
        self._transform: np.ndarray = np.empty((_BLOCK, size // 2 + 1), np.complex64)
        self._spectrum = np.empty(self._transform.shape, np.float32)

    def features(self, frames: np.ndarray) -> np.ndarray:
        """Turn a block of `(frames, window)` into `(frames, features)`."""
        settings, is_fbank = self._settings, self._is_fbank
        centred = self._centre(frames)
        shaped = self._shape(centred)
        features = self._filter(shaped)
        if settings.use_log_fbank or not is_fbank:
            features = np.log(np.maximum(features, max(settings.mel_floor, _EPSILON)))
        if not is_fbank:
            features = features @ self._cosines

        if settings.use_energy:
            energy = np.square(centred if settings.raw_energy else shaped).sum(axis=1)
            log_energy = np.log(np.maximum(energy, max(settings.energy_floor, _EPSILON)))
            features = np.column_stack([log_energy, features if is_fbank else features[:, 1:]])
        elif is_fbank:
            return features
        elif settings.htk_compat:
            features[:, 0] *= np.sqrt(2)
        return np.roll(features, -1, axis=1) if settings.htk_compat else features

    def _centre(self, frames: np.ndarray) -> np.ndarray:
        centred = self._centred[: len(frames)]
        centred[:] = frames
        if self._settings.remove_dc_offset:
            centred -= np.einsum("ij->i", centred)[:, None] / len(self._window)
        return centred

    def _shape(self, frames: np.ndarray) -> np.ndarray:
        """Apply pre-emphasis and the window, and pad with zeros."""
        emphasised, shaped = self._emphasised[: len(frames)], self._shaped[: len(frames)]
        coefficient = self._settings.preemphasis_coefficient
        np.multiply(frames.ravel()[:-1], -coefficient, out=emphasised.ravel()[1:])
        emphasised[:, 0] = -coefficient * frames[:, 0]
        emphasised += frames
        emphasised *= self._window
        shaped[:, : len(self._window)] = emphasised
        return shaped

    def _filter(self, shaped: np.ndarray) -> np.ndarray:
        """Give the energy under each mel filter."""
        # Unless it has to scale, numpy transforms in double precision, several times slower.
        transform = np.fft.rfft(shaped, norm="forward", out=self._transform[: len(shaped)])
        spectrum = np.abs(transform, out=self._spectrum[: len(shaped)])
        if self._is_power:
            spectrum *= spectrum
        return np.asarray(spectrum @ self._filters)


@lru_cache(maxsize=16)
def _analyser(settings: FeatureSettings, thread: int) -> _Analyser:
    """Threads must not share working arrays."""
    return _Analyser(settings)


def window_of(settings: FeatureSettings) -> np.ndarray:
    angle = np.linspace(0, 2 * np.pi, settings.window_samples)
    hann = 0.5 - 0.5 * np.cos(angle)
    constant = settings.blackman_coeff
    shapes: dict[str, np.ndarray] = {
        "povey": hann**0.85,
        "hamming": 0.54 - 0.46 * np.cos(angle),
        "hanning": hann,
        "sine": np.sin(angle / 2),
        "blackman": constant - 0.5 * np.cos(angle) + (0.5 - constant) * np.cos(2 * angle),
        "rectangular": np.ones_like(angle),
    }
    return shapes[settings.window_type]


def mel_filters(settings: FeatureSettings) -> np.ndarray:
    """Give `(frequencies, bins)`: triangles on the mel scale, whose constant factor cancels."""
    mels = np.log1p(np.fft.rfftfreq(settings.fft_size, 1 / settings.rate) / 700)
    low, high = np.log1p(np.array(settings.band) / 700)
    edges, step = np.linspace(low, high, settings.num_mel_bins + 2, retstep=True)
    filters: np.ndarray = np.maximum(0, 1 - np.abs(mels[:, None] - edges[1:-1]) / step)
    return filters


def _liftered_cosines(settings: FeatureSettings) -> np.ndarray:
    """Give `(bins, cepstra)`: the orthonormal DCT-II, times the lifter."""
    bins, order = settings.num_mel_bins, np.arange(settings.num_ceps)
    cosines: np.ndarray = np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, order))
    cosines *= np.sqrt(np.where(order, 2, 1) / bins)
    if lifter := settings.cepstral_lifter:
        cosines *= 1 + lifter / 2 * np.sin(np.pi * order / lifter)
    return cosines
