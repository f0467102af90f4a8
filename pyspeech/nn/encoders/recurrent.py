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
from pyspeech.nn.layers import Dropout, real_frames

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
        real = real_frames(lengths, frames)
        whole = F.pad(features * real[..., None], (0, 0, 0, -frames % self.subsampling))
        stacked = whole.reshape(batch, -1, width * self.subsampling)
        hidden: Tensor = self.layers(stacked, real[:, :: self.subsampling])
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
        hidden, real = self.front_end(features, lengths)
        output: Tensor = self.layers(self.norm(hidden), real)
        return output


class Bidirectional(nn.Module):
    """One layer in both directions: (batch, frames, features) to (batch, frames, 2 × width)."""

    def __init__(self, features: int, width: int, cell: Cell) -> None:
        super().__init__()
        self.forwards = cell(features, width, batch_first=True)
        self.backwards = cell(features, width, batch_first=True)
        for direction in self.forwards, self.backwards:
            # In both cells the second gate keeps the state. It begins open (Gers et al., 2000).
            nn.init.ones_(direction.get_parameter("bias_hh_l0")[width : 2 * width])

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        """`real`, (batch, frames), is false at padding."""
        ahead, _ = self.forwards(hidden)
        behind, _ = self.backwards(_reverse(hidden, real))
        return torch.cat([ahead, _reverse(behind, real)], dim=-1)


def _reverse(hidden: Tensor, real: Tensor) -> Tensor:
    """Reverse the real frames of each example, and leave its padding where it is."""
    frames = torch.arange(real.shape[1], device=real.device)
    sources = torch.where(real, real.sum(dim=1, keepdim=True) - 1 - frames, frames)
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

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        for over_time, over_channels in zip(self.over_time, self.over_channels, strict=True):
            hidden = over_channels(over_time(hidden, real))
        return hidden
