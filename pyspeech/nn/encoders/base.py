"""Encoders, from feature frames to hidden frames: their contract, and those of bounded reach."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.layers import DepthwiseConvolution, Dropout, feed_forward, real_frames
from pyspeech.nn.settings import (
    ConvolutionalSettings,
    FeedForwardSettings,
    SpectrogramSettings,
    TdnnSettings,
)


class Encoder(nn.Module):
    """Maps (batch, frames, features) to (batch, output frames, width).

    `forward` also takes each example's number of frames. What lies beyond is padding, and must
    not reach the output.
    """

    width: int
    reach: int | None
    """The input frames, on either side, that can affect an output frame; None if any can."""

    def __init__(self, subsampling: int = 1) -> None:
        super().__init__()
        self.frames_per_output = subsampling

    def output_lengths(self, lengths: Tensor) -> Tensor:
        """The output frames for inputs of these lengths: by default ⌈frames / subsampling⌉."""
        return -(-lengths // self.frames_per_output)


class FeedForward(Encoder):
    """Layers applied to each frame alone. Its context comes from `input.splice`."""

    def __init__(self, features: int, settings: FeedForwardSettings) -> None:
        super().__init__(settings.subsampling)
        self.width, self.reach, self.subsampling = settings.width, 0, settings.subsampling
        self.layers = nn.Sequential()
        for layer in range(settings.layers):
            linear = nn.Linear(settings.width if layer else features, settings.width)
            if settings.activation == "sigmoid":
                # Glorot and Bengio (2010): a sigmoid's slope is 1/4.
                nn.init.xavier_uniform_(linear.weight, gain=4.0 if layer else 1.0)
                nn.init.zeros_(linear.bias)
            activation = _CentredSigmoid() if settings.activation == "sigmoid" else nn.ReLU()
            self.layers.extend([linear, nn.Sequential(activation, Dropout(settings.dropout))])

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden: Tensor = self.layers(features[:, :: self.subsampling].contiguous())
        return hidden


class _CentredSigmoid(nn.Module):
    """The next layer's bias can undo the shift, so the network is the classic one.

    Outputs around 1/2 would make the loss very steep in one direction (LeCun et al., 1991), along
    which the late gradients of asynchronous SGD oscillate.
    """

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden.sigmoid() - 0.5


class Tdnn(Encoder):
    """A time-delay network (Peddinti et al., 2015): each layer splices the one below it."""

    def __init__(self, features: int, settings: TdnnSettings) -> None:
        super().__init__(settings.subsampling)
        self.width, self.contexts = settings.width, settings.contexts
        self.strides = [settings.subsampling] + [1] * (len(self.contexts) - 1)
        first, *others = (max(map(abs, offsets)) for offsets in self.contexts)
        self.reach = first + settings.subsampling * sum(others)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Linear(len(offsets) * (self.width if layer else features), self.width),
                nn.ReLU(),
                nn.LayerNorm(self.width),
                Dropout(settings.dropout),
            )
            for layer, offsets in enumerate(self.contexts)
        )

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, real = features, real_frames(lengths, features.shape[1])[..., None]
        for layer, offsets, stride in zip(self.layers, self.contexts, self.strides, strict=True):
            frames, margin = hidden.shape[1], max(map(abs, offsets))
            padded = F.pad(hidden * real, (0, 0, margin, margin))
            shifted = [padded[:, margin + at : margin + at + frames : stride] for at in offsets]
            hidden, real = layer(torch.cat(shifted, dim=-1)), real[:, ::stride]
        return hidden


class SpectrogramEncoder(Encoder):
    """The base of encoders that begin with a subsampling convolution over time and frequency.

    Max pooling over frequency makes it tolerant of the formant shifts between voices.
    """

    FRAMES, BINS, POOL = 5, 8, 3

    def __init__(self, features: int, width: int, settings: SpectrogramSettings) -> None:
        super().__init__(settings.subsampling)
        self.subsampling = settings.subsampling
        frames = max(self.FRAMES, 2 * (settings.subsampling // 2) + 1)
        self.front_end_reach = frames // 2
        bins = min(self.BINS, features)
        self.pool = min(self.POOL, features - bins + 1)
        self.filters = nn.Conv2d(
            1, settings.channels, (frames, bins), (self.subsampling, 1), (frames // 2, 0)
        )
        bands = (features - bins + 1) // self.pool
        self.project = nn.Linear(bands * settings.channels, width)

    def front_end(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The subsampled frames, (batch, frames, width), and which are real: (batch, frames)."""
        real = real_frames(lengths, features.shape[1])
        # Channels come last in memory throughout, which is what the CPU's kernels are fast at.
        image = (features * real[..., None]).unsqueeze(-1).permute(0, 3, 1, 2)
        bands = F.max_pool2d(self.filters(image), (1, self.pool)).relu()
        return self.project(bands.permute(0, 2, 3, 1).flatten(2)), real[:, :: self.subsampling]


class Convolutional(SpectrogramEncoder):
    """A convolution over time and frequency, then depthwise convolution blocks over time."""

    def __init__(self, features: int, settings: ConvolutionalSettings) -> None:
        super().__init__(features, settings.width, settings)
        self.width = settings.width
        block_reach = settings.kernel // 2 * settings.subsampling
        self.reach = self.front_end_reach + settings.layers * block_reach
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, real = self.front_end(features, lengths)
        real = real[..., None].to(hidden.dtype)
        for block in self.blocks:
            hidden = block(hidden, real)
        normalised: Tensor = self.norm(hidden)
        return normalised


class _Block(nn.Module):
    """Mix over time, channel by channel, then over channels: a ConvNeXt block in one dimension."""

    def __init__(self, settings: ConvolutionalSettings) -> None:
        super().__init__()
        self.over_time = DepthwiseConvolution(settings.width, settings.kernel)
        self.over_channels = feed_forward(settings.width, 2 * settings.width, nn.ReLU())
        self.dropout = Dropout(settings.dropout)

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        """hidden: (batch, frames, width); real: (batch, frames, 1), 0 at padding."""
        change: Tensor = self.dropout(self.over_channels(self.over_time(hidden * real)))
        return hidden + change
