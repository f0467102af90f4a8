"""Kaldi's filterbanks and MFCCs, computed on many frames at once."""

import zlib
from functools import cache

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
    frames = _frames(samples, settings)
    blocks = []
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK].copy()
        if noise:
            block += settings.dither * noise.standard_normal(block.shape, np.float32)
        blocks.append(_features(block, settings))
    return np.concatenate(blocks)


def _frames(samples: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """View the audio as overlapping `(frames, window)`."""
    size, shift = settings.window_samples, settings.shift_samples
    count = settings.count_frames(len(samples))
    if not settings.snip_edges:
        samples = np.pad(samples, size, mode="symmetric")[size + shift // 2 - size // 2 :]
    return np.lib.stride_tricks.sliding_window_view(samples, size)[::shift][:count]


def _features(frames: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """Turn `(frames, window)`, which is overwritten, into `(frames, features)`."""
    window, filters, cosines = _tables(settings)
    if settings.remove_dc_offset:
        frames -= frames.mean(axis=1, keepdims=True)
    shaped = np.zeros((len(frames), settings.fft_size), np.float32)
    emphasised = shaped[:, : len(window)]
    emphasised[:, 1:] = frames[:, 1:] - settings.preemphasis_coefficient * frames[:, :-1]
    emphasised[:, 0] = frames[:, 0] - settings.preemphasis_coefficient * frames[:, 0]
    emphasised *= window

    is_fbank = settings.kind == "fbank"
    spectrum = np.abs(np.fft.rfft(shaped))
    if settings.use_power or not is_fbank:
        spectrum *= spectrum
    features: np.ndarray = spectrum @ filters
    if settings.use_log_fbank or not is_fbank:
        features = np.log(np.maximum(features, _EPSILON))
    if not is_fbank:
        features = features @ cosines

    if settings.use_energy:
        energy = np.square(frames if settings.raw_energy else shaped).sum(axis=1)
        log_energy = np.log(np.maximum(energy, max(settings.energy_floor, _EPSILON)))
        features = np.column_stack([log_energy, features if is_fbank else features[:, 1:]])
    elif is_fbank:
        return features
    elif settings.htk_compat:
        features[:, 0] *= np.sqrt(2)
    return np.roll(features, -1, axis=1) if settings.htk_compat else features


@cache
def _tables(settings: FeatureSettings) -> tuple[np.ndarray, ...]:
    tables = window_of(settings), mel_filters(settings), _liftered_cosines(settings)
    return tuple(table.astype(np.float32) for table in tables)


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
