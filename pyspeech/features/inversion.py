"""From log mel filterbanks back to sound."""

import numpy as np

from pyspeech.features.audio import to_int16
from pyspeech.features.native import mel_filters, window_of
from pyspeech.features.settings import FeatureSettings

_SPECTRUM_UPDATES = 30
_MOMENTUM = 0.99
_TINY = 1e-20
# A cap on log energies. No 16-bit audio comes near it, but a badly trained model may.
_LOUDEST = 50.0


def why_not_invertible(settings: FeatureSettings) -> str | None:
    """Say why such features cannot be turned back into sound, if they cannot."""
    if settings.extractor == "existing":
        return "with --feats existing, their settings are unknown"
    if settings.kind != "fbank" or not settings.use_log_fbank:
        return "they must be log filterbanks"
    if settings.pitch or settings.use_energy:
        return "they must be without pitch and use_energy"
    if 2 * settings.frame_shift > settings.frame_length:
        return "frame_shift must be at most half of frame_length"
    return None


def invert(features: np.ndarray, settings: FeatureSettings, iterations: int) -> np.ndarray:
    """Give int16 samples whose features are close to these, `(frames, bins)`."""
    from scipy import signal  # Slow to import.

    window, shift = window_of(settings), settings.shift_samples
    emphasised = griffin_lim(magnitudes(features, settings), window, shift, iterations)
    samples = signal.lfilter([1], [1, -settings.preemphasis_coefficient], emphasised)
    if not settings.snip_edges:
        samples = samples[len(window) // 2 - shift // 2 :][: len(features) * shift]
    # Estimated phases can give higher peaks than the original, and clipping sounds worse than a
    # lower volume.
    return to_int16(samples / max(1, np.abs(samples).max() / np.iinfo(np.int16).max))


def magnitudes(features: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """Find a spectrum, `(frames, frequencies)`, that the mel filters turn into these features.

    The updates of Lee and Seung (2001) keep it positive, and fit quiet bins as well as loud ones.
    """
    filters = mel_filters(settings)
    energies = np.exp(np.minimum(features, _LOUDEST, dtype=np.float64))
    shares = filters.T / np.maximum(filters.sum(axis=1), _TINY)
    spectrum: np.ndarray = np.ones((len(features), len(filters)))
    for _ in range(_SPECTRUM_UPDATES):
        spectrum *= energies / np.maximum(spectrum @ filters, _TINY) @ shares
    return np.sqrt(spectrum) if settings.use_power else spectrum


def griffin_lim(wanted: np.ndarray, window: np.ndarray, shift: int, iterations: int) -> np.ndarray:
    """Find samples whose short-time spectrum has the `wanted` magnitudes, `(frames, frequencies)`.

    This is Griffin and Lim (1984), with the momentum of Perraudin et al. (2013).
    """
    size = 2 * (wanted.shape[1] - 1)
    places = shift * np.arange(len(wanted))[:, None] + np.arange(len(window))
    cover = np.bincount(places.ravel(), np.tile(window**2, len(wanted)))
    # At the ends only one window's tail covers a sample, and dividing by that would click.
    cover = np.maximum(cover, 0.1 * cover.max())

    def overlap_add(phases: np.ndarray) -> np.ndarray:
        frames = np.fft.irfft(wanted * phases / np.maximum(np.abs(phases), _TINY))
        pieces = frames[:, : len(window)] * window
        return np.asarray(np.bincount(places.ravel(), pieces.ravel()) / cover)

    guess = previous = np.exp(2j * np.pi * np.random.default_rng(0).random(wanted.shape))
    for _ in range(iterations):
        spectrum = np.fft.rfft(overlap_add(guess)[places] * window, size)
        guess, previous = spectrum + _MOMENTUM * (spectrum - previous), spectrum
    return overlap_add(guess)
