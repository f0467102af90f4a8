"""Pooling: from a sequence of any length to one vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pyspeech.nn.layers import length_mask
from pyspeech.nn.speaker.settings import PoolingSettings

# The square root has no finite slope at zero, which constant features or one frame would give.
_VARIANCE_FLOOR = 1e-6


class Pooled(NamedTuple):
    vectors: Tensor  # (batch, width)
    penalty: Tensor | None = None  # (batch,)


class Pooling(nn.Module):
    """Maps (batch, frames, width) and the lengths, (batch,), to `Pooled`."""

    copies = 1

    def __init__(self, width: int, settings: PoolingSettings) -> None:
        super().__init__()
        self.width = self.copies * width


class Last(Pooling):
    def forward(self, hidden: Tensor, lengths: Tensor) -> Pooled:
        return Pooled(_last(hidden, lengths))


class Ends(Pooling):
    """The first frame and the last, which hold the last states of a bidirectional network."""

    copies = 2

    def forward(self, hidden: Tensor, lengths: Tensor) -> Pooled:
        return Pooled(torch.cat([hidden[:, 0], _last(hidden, lengths)], dim=-1))


class Mean(Pooling):
    def forward(self, hidden: Tensor, lengths: Tensor) -> Pooled:
        return Pooled(mean_over_time(hidden, lengths))


class Statistics(Pooling):
    """The mean and the standard deviation."""

    copies = 2

    def forward(self, hidden: Tensor, lengths: Tensor) -> Pooled:
        return Pooled(statistics_over_time(hidden, lengths))


class Attention(Pooling):
    """A mean with learned weights."""

    def __init__(self, width: int, settings: PoolingSettings, heads: int = 1) -> None:
        super().__init__(heads * width, settings)
        self.scores = nn.Sequential(
            nn.Linear(width, settings.width),
            nn.Tanh(),
            nn.Linear(settings.width, heads, bias=False),
        )

    def forward(self, hidden: Tensor, lengths: Tensor) -> Pooled:
        weights = _softmax_over_time(self.scores(hidden), lengths)
        return Pooled((weights.transpose(1, 2) @ hidden).flatten(1), self.penalty(weights))

    def penalty(self, weights: Tensor) -> Tensor | None:
        return None


class MultiHead(Attention):
    """Several weighted means, with a penalty that keeps the heads diverse (Lin et al., 2017)."""

    def __init__(self, width: int, settings: PoolingSettings) -> None:
        super().__init__(width, settings, settings.heads)

    def penalty(self, weights: Tensor) -> Tensor:
        """‖AᵀA − I‖² for each A of (batch, frames, heads)."""
        identity = torch.eye(weights.shape[-1], device=weights.device)
        return (weights.transpose(1, 2) @ weights - identity).square().sum(dim=(1, 2))


class AttentiveStatistics(Pooling):
    """ECAPA's pooling: per-channel attention, with the utterance's statistics as context."""

    copies = 2

    def __init__(self, width: int, settings: PoolingSettings) -> None:
        super().__init__(width, settings)
        self.of_frame = nn.Linear(width, settings.width)
        self.of_utterance = nn.Linear(2 * width, settings.width, bias=False)
        self.scores = nn.Linear(settings.width, width, bias=False)

    def forward(self, hidden: Tensor, lengths: Tensor) -> Pooled:
        context = self.of_utterance(statistics_over_time(hidden, lengths))
        scores = self.scores(torch.tanh(self.of_frame(hidden) + context[:, None]))
        return Pooled(_statistics(hidden, _softmax_over_time(scores, lengths)))


POOLINGS: dict[str, type[Pooling]] = {
    "last": Last,
    "ends": Ends,
    "mean": Mean,
    "statistics": Statistics,
    "attention": Attention,
    "multihead": MultiHead,
    "attentive_statistics": AttentiveStatistics,
}


def mean_over_time(hidden: Tensor, lengths: Tensor) -> Tensor:
    """(batch, frames, width) to (batch, width), without the padding."""
    return (hidden * _even_weights(hidden, lengths)).sum(dim=1)


def statistics_over_time(hidden: Tensor, lengths: Tensor) -> Tensor:
    """The means and then the standard deviations: (batch, 2 × width)."""
    return _statistics(hidden, _even_weights(hidden, lengths))


def _last(hidden: Tensor, lengths: Tensor) -> Tensor:
    return hidden[torch.arange(hidden.shape[0], device=hidden.device), lengths - 1]


def _even_weights(hidden: Tensor, lengths: Tensor) -> Tensor:
    """(batch, frames, 1)"""
    return (length_mask(lengths, hidden.shape[1]) / lengths[:, None])[..., None]


def _softmax_over_time(scores: Tensor, lengths: Tensor) -> Tensor:
    mask = length_mask(lengths, scores.shape[1])[..., None]
    return (scores.float() + mask.float().log()).softmax(dim=1)


def _statistics(hidden: Tensor, weights: Tensor) -> Tensor:
    mean = (weights * hidden).sum(dim=1)
    centred = hidden - mean[:, None]
    variance = (weights * centred * centred).sum(dim=1)
    return torch.cat([mean, (variance + _VARIANCE_FLOOR).sqrt()], dim=-1)
