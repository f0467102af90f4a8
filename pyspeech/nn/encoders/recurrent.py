"""Bidirectional recurrent encoders whose cost is linear in length.

On a CPU, the backward pass over a packed sequence takes quadratic time, and a plainly padded one
lets the padding into the backward direction. So that direction is a second forward network,
run over each example reversed within its own length: padding then comes last for both.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.encoders.base import Encoder, SpectrogramEncoder
from pyspeech.nn.encoders.settings import DeepSpeech2Settings, RecurrentSettings
from pyspeech.nn.layers import Dropout, length_mask

Cell = type[nn.LSTM] | type[nn.GRU]


class _Recurrent(Encoder):
    """Subsamples by stacking input frames, so that every layer runs at the lower rate."""

    cell: Cell

    def __init__(self, features: int, settings: RecurrentSettings) -> None:
        super().__init__(settings.subsampling)
        self.subsampling = settings.subsampling
        self.layers = _Stack(features * self.subsampling, self.cell, settings)
        self.width, self.reach = self.layers.width, None

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        batch, frames, width = features.shape
        mask = length_mask(lengths, frames)
        whole = F.pad(features * mask[..., None], (0, 0, 0, -frames % self.subsampling))
        stacked = whole.reshape(batch, -1, width * self.subsampling)
        hidden: Tensor = self.layers(stacked, mask[:, :: self.subsampling])
        return hidden


class Blstm(_Recurrent):
    cell = nn.LSTM


class Bgru(_Recurrent):
    cell = nn.GRU


class DeepSpeech2(SpectrogramEncoder):
    """A convolution over time and frequency, then a BGRU, after Amodei et al. (2016)."""

    def __init__(self, features: int, settings: DeepSpeech2Settings) -> None:
        super().__init__(features, settings.width, settings)
        self.norm = nn.LayerNorm(settings.width)
        self.layers = _Stack(settings.width, nn.GRU, settings)
        self.width, self.reach = self.layers.width, None

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, mask = self.front_end(features, lengths)
        output: Tensor = self.layers(self.norm(hidden), mask)
        return output


class Bidirectional(nn.Module):
    """One layer in both directions: (batch, frames, features) to (batch, frames, 2 × width)."""

    def __init__(self, features: int, width: int, cell: Cell) -> None:
        super().__init__()
        self.forwards = cell(features, width, batch_first=True)
        self.backwards = cell(features, width, batch_first=True)
        for direction in self.forwards, self.backwards:
            # Start the LSTM's forget gate or the GRU's update gate open (Gers et al., 2000).
            nn.init.ones_(direction.get_parameter("bias_hh_l0")[width : 2 * width])

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """`mask`, (batch, frames), is false at padding."""
        ahead, _ = self.forwards(hidden)
        behind, _ = self.backwards(_reverse(hidden, mask))
        return torch.cat([ahead, _reverse(behind, mask)], dim=-1)


def _reverse(hidden: Tensor, mask: Tensor) -> Tensor:
    """Reverse each example within its own length, and leave its padding where it is."""
    frames = torch.arange(mask.shape[1], device=mask.device)
    sources = torch.where(mask, mask.sum(dim=1, keepdim=True) - 1 - frames, frames)
    return hidden.gather(1, sources[..., None].expand_as(hidden))


class _Stack(nn.Module):
    def __init__(self, features: int, cell: Cell, settings: RecurrentSettings) -> None:
        super().__init__()
        both = 2 * settings.width
        self.width = settings.projection or both
        self.over_time, self.over_channels = nn.ModuleList(), nn.ModuleList()
        for layer in range(settings.layers):
            inputs = self.width if layer else features
            project = nn.Linear(both, self.width) if settings.projection else nn.Identity()
            self.over_time.append(Bidirectional(inputs, settings.width, cell))
            self.over_channels.append(
                nn.Sequential(project, nn.LayerNorm(self.width), Dropout(settings.dropout))
            )

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        for over_time, over_channels in zip(self.over_time, self.over_channels, strict=True):
            hidden = over_channels(over_time(hidden, mask))
        return hidden
