"""The encoders of speaker recognition.

They use layer normalisation where the papers use batch normalisation, so that an embedding depends
only on its own utterance.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.encoders.base import Encoder
from pyspeech.nn.encoders.settings import TdnnSettings
from pyspeech.nn.encoders.tdnn import Tdnn
from pyspeech.nn.layers import Dropout, length_mask
from pyspeech.nn.speaker.pooling import mean_over_time
from pyspeech.nn.speaker.settings import (
    EcapaSettings,
    LstmSettings,
    ResCnnSettings,
    XVectorSettings,
)


def _dense(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.LayerNorm(width))


class XVector(Tdnn):
    """Snyder et al. (2018): a TDNN with a wide last layer."""

    def __init__(self, features: int, settings: XVectorSettings) -> None:
        super().__init__(features, settings)
        self.last, self.width = _dense(settings.width, settings.last_width), settings.last_width

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden: Tensor = self.last(super().forward(features, lengths))
        return hidden


class SqueezeExcitation(nn.Sequential):
    """Hu et al. (2018): a gate for each channel, from the channels' means over the utterance."""

    def __init__(self, width: int) -> None:
        inner = max(1, width // 4)
        super().__init__(nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width), nn.Sigmoid())


class Ecapa(Encoder):
    """ECAPA-TDNN (Desplanques et al., 2020): SE-Res2Net blocks, whose outputs are concatenated."""

    def __init__(self, features: int, settings: EcapaSettings) -> None:
        super().__init__(settings.subsampling)
        self.width, self.reach, self.subsampling = settings.last_width, None, settings.subsampling
        first = TdnnSettings(
            width=settings.width, contexts=((-2, -1, 0, 1, 2),), subsampling=self.subsampling
        )
        self.first = Tdnn(features, first)
        self.blocks = nn.ModuleList(_Res2Block(settings, step) for step in settings.dilations)
        self.last = _dense(len(self.blocks) * settings.width, settings.last_width)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, outputs = self.first(features, lengths), []
        for block in self.blocks:
            hidden = block(hidden, self.output_lengths(lengths))
            outputs.append(hidden)
        joined: Tensor = self.last(torch.cat(outputs, dim=-1))
        return joined


class _Res2Block(nn.Module):
    """Each group of channels also takes the previous group's output, which widens its context."""

    def __init__(self, settings: EcapaSettings, dilation: int) -> None:
        super().__init__()
        width, narrow = settings.width, settings.width // settings.branches
        branch = TdnnSettings(width=narrow, contexts=((-dilation, 0, dilation),))
        self.enter, self.leave = _dense(width, width), _dense(width, width)
        self.branches = nn.ModuleList(Tdnn(narrow, branch) for _ in range(settings.branches - 1))
        self.gates, self.dropout = SqueezeExcitation(width), Dropout(settings.dropout)

    def forward(self, hidden: Tensor, lengths: Tensor) -> Tensor:
        untouched, *parts = self.enter(hidden).chunk(len(self.branches) + 1, dim=-1)
        outputs: list[Tensor] = []
        for branch, part in zip(self.branches, parts, strict=True):
            outputs.append(branch(part + outputs[-1] if outputs else part, lengths))
        change = self.leave(torch.cat([untouched, *outputs], dim=-1))
        gated: Tensor = self.dropout(change * self.gates(mean_over_time(change, lengths))[:, None])
        return hidden + gated


class ResCnn(Encoder):
    """Deep Speaker's residual network over time and frequency (Li et al., 2017).

    Within it, tensors are (batch, frames, bins, channels).
    """

    def __init__(self, features: int, settings: ResCnnSettings) -> None:
        super().__init__(settings.subsampling)
        self.stages, self.dropout = nn.ModuleList(), Dropout(settings.dropout)
        self.strides = [1 + (2**n < settings.subsampling) for n in range(len(settings.channels))]
        bins, inputs = features, 1
        for channels, stride in zip(settings.channels, self.strides, strict=True):
            bins = -(-bins // 2)
            entry = _Convolution(inputs, channels, bins, kernel=5, stride=(stride, 2))
            blocks = (_ResidualBlock(channels, bins, settings) for _ in range(settings.blocks))
            self.stages.append(nn.ModuleDict({"entry": entry, "blocks": nn.ModuleList(blocks)}))
            inputs = channels
        self.width, self.reach = bins * inputs, None

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden = features[..., None]
        for stage, stride in zip(self.stages, self.strides, strict=True):
            entry, blocks = stage.children()
            hidden, lengths = entry(hidden, lengths).relu(), -(-lengths // stride)
            for block in blocks.children():
                hidden = block(hidden, lengths)
        flat: Tensor = self.dropout(hidden.flatten(2))
        return flat


class _Convolution(nn.Module):
    def __init__(
        self, inputs: int, channels: int, bins: int, kernel: int, stride: tuple[int, int] = (1, 1)
    ) -> None:
        """`bins` is the number of frequency bins in the output."""
        super().__init__()
        self.filters = nn.Conv2d(inputs, channels, kernel, stride, kernel // 2)
        self.norm = nn.LayerNorm([bins, channels])

    def forward(self, hidden: Tensor, lengths: Tensor) -> Tensor:
        mask = length_mask(lengths, hidden.shape[1])[..., None, None].to(hidden.dtype)
        filtered = self.filters((hidden * mask).permute(0, 3, 1, 2))
        normalised: Tensor = self.norm(filtered.permute(0, 2, 3, 1))
        return normalised


class _ResidualBlock(nn.Module):
    def __init__(self, channels: int, bins: int, settings: ResCnnSettings) -> None:
        super().__init__()
        self.first = _Convolution(channels, channels, bins, kernel=3)
        self.second = _Convolution(channels, channels, bins, kernel=3)
        # The block begins as the identity (Goyal et al., 2017).
        nn.init.zeros_(self.second.norm.weight)
        self.gates = SqueezeExcitation(channels) if settings.squeeze_excitation else None

    def forward(self, hidden: Tensor, lengths: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(hidden, lengths).relu(), lengths)
        if self.gates is not None:
            change = change * self.gates(mean_over_time(change.mean(dim=2), lengths))[:, None, None]
        return (hidden + change).relu()


class Lstm(Encoder):
    """A unidirectional LSTM, so padding cannot affect earlier frames. `blstm` is bidirectional."""

    def __init__(self, features: int, settings: LstmSettings) -> None:
        super().__init__(settings.subsampling)
        self.width, self.reach = settings.projection or settings.width, None
        self.subsampling, cells = settings.subsampling, settings.width
        self.over_time = nn.ModuleList(
            nn.LSTM(self.width if layer else features * self.subsampling, cells, batch_first=True)
            for layer in range(settings.layers)
        )
        self.over_channels = nn.ModuleList(
            nn.Sequential(
                nn.Linear(cells, self.width) if settings.projection else nn.Identity(),
                nn.LayerNorm(self.width),
                Dropout(settings.dropout),
            )
            for _ in range(settings.layers)
        )
        for layer in self.over_time:
            nn.init.ones_(layer.get_parameter("bias_hh_l0")[cells : 2 * cells])  # The forget gate.

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        mask = length_mask(lengths, features.shape[1])[..., None]
        whole = F.pad(features * mask, (0, 0, 0, -features.shape[1] % self.subsampling))
        hidden: Tensor = whole.reshape(features.shape[0], -1, features.shape[2] * self.subsampling)
        for over_time, over_channels in zip(self.over_time, self.over_channels, strict=True):
            hidden = over_channels(over_time(hidden)[0])
        return hidden
