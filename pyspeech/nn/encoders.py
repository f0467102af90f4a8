"""Encoders: from feature frames to hidden frames."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.settings import ConvolutionalSettings, FeedForwardSettings


class Encoder(nn.Module):
    """Maps (batch, frames, features) to (batch, ⌈frames / subsampling⌉, width).

    `forward` also takes each example's number of frames. What lies beyond is padding, and must
    not reach the output.
    """

    width: int
    reach: int
    """The input frames, on either side, that can affect an output frame."""


class FeedForward(Encoder):
    """Layers applied to each frame alone. Its context comes from `input.splice`."""

    def __init__(self, features: int, settings: FeedForwardSettings) -> None:
        super().__init__()
        self.width, self.reach, self.subsampling = settings.width, 0, settings.subsampling
        self.layers = nn.Sequential()
        for layer in range(settings.layers):
            linear = nn.Linear(settings.width if layer else features, settings.width)
            if settings.activation == "sigmoid":
                # Glorot and Bengio (2010): a sigmoid's slope is 1/4. The bias centres the
                # previous layer's outputs, which lie around 1/2.
                nn.init.xavier_uniform_(linear.weight, gain=4.0 if layer else 1.0)
                with torch.no_grad():
                    linear.bias.copy_(-0.5 * linear.weight.sum(dim=1) * bool(layer))
            self.layers.append(linear)
            self.layers.append(nn.Sigmoid() if settings.activation == "sigmoid" else nn.ReLU())

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden: Tensor = self.layers(features[:, :: self.subsampling].contiguous())
        return hidden


class Convolutional(Encoder):
    """A convolution over time and frequency, then depthwise convolution blocks over time.

    Max pooling over frequency makes it tolerant of the formant shifts between voices.
    """

    FRAMES, BINS, POOL = 5, 8, 3

    def __init__(self, features: int, settings: ConvolutionalSettings) -> None:
        super().__init__()
        self.width, self.subsampling = settings.width, settings.subsampling
        frames = max(self.FRAMES, 2 * (settings.subsampling // 2) + 1)
        self.reach = frames // 2 + settings.layers * (settings.kernel // 2) * settings.subsampling
        bins = min(self.BINS, features)
        self.pool = min(self.POOL, features - bins + 1)
        self.filters = nn.Conv2d(
            1, settings.channels, (frames, bins), (self.subsampling, 1), (frames // 2, 0)
        )
        bands = (features - bins + 1) // self.pool
        self.project = nn.Linear(bands * settings.channels, settings.width)
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        real = (torch.arange(features.shape[1], device=lengths.device) < lengths[:, None])[
            ..., None
        ]
        # Channels come last in memory throughout, which is what the CPU's kernels are fast at.
        image = (features * real).unsqueeze(-1).permute(0, 3, 1, 2)
        bands = F.max_pool2d(self.filters(image), (1, self.pool)).relu()
        hidden = self.project(bands.permute(0, 2, 3, 1).flatten(2))
        real = real[:, :: self.subsampling].to(hidden.dtype)
        for block in self.blocks:
            hidden = block(hidden, real)
        normalised: Tensor = self.norm(hidden)
        return normalised


class _Block(nn.Module):
    """Mix over time, channel by channel, then over channels: a ConvNeXt block in one dimension."""

    def __init__(self, settings: ConvolutionalSettings) -> None:
        super().__init__()
        width, kernel = settings.width, settings.kernel
        self.over_time = nn.Conv2d(
            width, width, (1, kernel), padding=(0, kernel // 2), groups=width
        )
        self.over_channels = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.ReLU(),
            nn.Linear(2 * width, width),
            nn.Dropout(settings.dropout),
        )

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        """hidden: (batch, frames, width); real: (batch, frames, 1), 0 at padding."""
        mixed = self.over_time((hidden * real).unsqueeze(1).permute(0, 3, 1, 2))
        change: Tensor = self.over_channels(mixed.permute(0, 2, 3, 1).squeeze(1))
        return hidden + change
