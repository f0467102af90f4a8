"""SpecAugment's time and frequency masks. An example's masks depend only on its seed."""

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.plans import Integers
from pyspeech.data.settings import AugmentSettings


def apply_masks(
    batch: NDArray[np.float32],
    fill: NDArray[np.float32],
    settings: AugmentSettings,
    seeds: Integers,
    lengths: Integers,
    bins: int,
) -> None:
    """Overwrite bands of a (batch, frames, features) array with a (features,) `fill`, in place.

    The features may be several copies of the bins, from deltas, splicing and stacking.
    """
    kept_frames, kept_bins = _kept(settings, seeds, lengths, batch.shape[1], bins)
    batch[~kept_frames] = fill
    examples, columns = np.nonzero(np.tile(~kept_bins, len(fill) // bins))
    batch[examples, :, columns] = fill[columns, None]


def _kept(
    settings: AugmentSettings, seeds: Integers, lengths: Integers, frames: int, bins: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which frames and bins of a padded batch to keep: (batch, frames) and (batch, bins)."""
    uniform = uniform_draws(seeds, 2 * (settings.frequency_masks + settings.time_masks))
    for_bins, for_frames = np.hsplit(uniform, [2 * settings.frequency_masks])
    widest = np.full(len(seeds), min(settings.max_mask_bins, bins // 2))
    longest = np.minimum(settings.max_mask_frames, settings.max_mask_share * lengths).astype(int)
    kept_bins = _outside_bands(for_bins, widest, np.full(len(seeds), bins), bins)
    kept_frames = _outside_bands(for_frames, longest, lengths, frames)
    return kept_frames, kept_bins


def _outside_bands(
    uniform: NDArray[np.float64], max_widths: Integers, extents: Integers, size: int
) -> NDArray[np.bool_]:
    """Turn pairs of uniform random numbers into masks that lie within each example."""
    extents = extents[:, None]
    widths = np.floor(uniform[:, 0::2] * (max_widths[:, None] + 1))
    starts = np.floor(uniform[:, 1::2] * (extents - widths + 1))
    places, firsts, ends = np.arange(size), starts[:, :, None], (starts + widths)[:, :, None]
    return np.asarray(~((places >= firsts) & (places < ends)).any(axis=1))


def uniform_draws(seeds: Integers, count: int) -> NDArray[np.float64]:
    """`count` uniform random numbers in [0, 1) for each seed, by SplitMix64.

    A numpy generator for each example would cost more than a small network's forward pass.
    """
    golden = np.uint64(0x9E3779B97F4A7C15)
    state = seeds.astype(np.uint64)[:, None] + np.arange(1, count + 1, dtype=np.uint64) * golden
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(((state ^ (state >> 31)) >> 11) / 2.0**53)
