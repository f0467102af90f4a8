"""Other voices and channels, made from normalised filterbanks. Each depends only on its seed."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pyspeech.data.augment import uniform_draws
from pyspeech.data.plans import Integers

_WARP_KNOTS, _GAIN_KNOTS = 5, 8
# These separate the random streams from each other, and from that of the masks.
_WARP, _OFFSET, _SCALE = 1 << 40, 2 << 40, 3 << 40


def warp(features: Tensor, max_bins: float, seeds: Integers) -> Tensor:
    """Move (batch, frames, bins) spectra along the bins, as another vocal tract would (VTLP).

    All bins move by up to `max_bins`, and each region by up to half as much again. The lowest and
    highest bins stay. Cubic interpolation blurs less than linear would.
    """
    bins = torch.arange(features.shape[-1])
    draws = 2 * _draws(seeds ^ _WARP, 1 + _WARP_KNOTS) - 1
    knots = max_bins * (draws[:, :1] + draws[:, 1:] / 2)
    knots[:, [0, -1]] = 0
    places = (bins + _curves(knots, len(bins))).clamp(0, len(bins) - 1)
    gap = (places - bins[:, None]).abs()
    near, far = (1.5 * gap - 2.5) * gap**2 + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2
    weights = torch.where(gap < 1, near, far * (gap < 2))  # Keys (1981)
    return features @ (weights / weights.sum(1, keepdim=True))


def colour(features: Tensor, deviation: float, seeds: Integers) -> Tensor:
    """Give each example a smooth random offset and scale over the bins, as a poor CMVN would."""

    def curve(stream: int) -> Tensor:
        uniform = _draws(seeds ^ stream, 1 + _GAIN_KNOTS).clamp(1e-6, 1 - 1e-6)
        normal = deviation * torch.special.ndtri(uniform)
        return _curves(normal[:, :1] + normal[:, 1:], features.shape[-1])

    return features * (curve(_SCALE) / 2).exp() + curve(_OFFSET)


def _draws(seeds: Integers, count: int) -> Tensor:
    return torch.from_numpy(uniform_draws(seeds, count).astype(np.float32))


def _curves(knots: Tensor, bins: int) -> Tensor:
    """Join (batch, knots) evenly spaced values by straight lines: (batch, 1, bins)."""
    return F.interpolate(knots[:, None], bins, mode="linear", align_corners=True)
