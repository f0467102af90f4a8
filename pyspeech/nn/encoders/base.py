"""The base classes of encoders, which map feature frames to hidden frames."""

import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.encoders.settings import SpectrogramSettings
from pyspeech.nn.layers import length_mask


class Encoder(nn.Module):
    """Maps (batch, frames, features) to (batch, output frames, width).

    `forward` also takes each example's number of frames. What lies beyond is padding, and must
    not reach the output.
    """

    width: int
    reach: int | None
    """The receptive field on either side of an output frame, in input frames; None if unlimited."""

    takes_audio = False
    """Whether its input is samples, which reach it without normalisation."""

    def __init__(self, subsampling: int = 1) -> None:
        super().__init__()
        self.frames_per_output = subsampling

    def output_lengths(self, lengths: Tensor) -> Tensor:
        """The output frames for inputs of these lengths: by default ⌈frames / subsampling⌉."""
        return -(-lengths // self.frames_per_output)

    def begin_iteration(self, iteration: int) -> None:
        """Called before an iteration's steps under CTC or a speaker head, to freeze or unfreeze."""


class _SecondConvolution(nn.Linear):
    """A convolution that halves the bands. It is a `Linear` so that Muon takes it as a matrix."""

    FRAMES, BANDS = 3, 5

    def __init__(self, inputs: int, outputs: int, bands: int, stride: int) -> None:
        super().__init__(self.FRAMES * self.BANDS * inputs, outputs)
        margin = 1 if bands >= self.BANDS - 2 else 2
        self._stride, self._padding = (stride, 2), (self.FRAMES // 2, margin)
        self.bands = (bands + 2 * margin - self.BANDS) // 2 + 1

    def forward(self, image: Tensor) -> Tensor:
        """(batch, channels, frames, bands), zero at padding, to the same axes."""
        filters = self.weight.unflatten(1, (self.FRAMES, self.BANDS, -1)).permute(0, 3, 1, 2)
        return F.conv2d(image, filters, self.bias, self._stride, self._padding)


class SpectrogramEncoder(Encoder):
    """The base of encoders that begin with a subsampling convolution over time and frequency.

    Max pooling over frequency makes it tolerant of the formant shifts between voices.
    """

    BINS, POOL = 8, 3

    def __init__(self, features: int, width: int, settings: SpectrogramSettings) -> None:
        super().__init__(settings.subsampling)
        self.subsampling = settings.subsampling
        second = settings.second_channels
        stride, frames = settings.first_stride, settings.first_kernel
        later_stride = self.subsampling // stride
        # Before a second convolution, the filters are narrower and pool less.
        bins, margin, pool = (5, 2, 2) if second else (min(self.BINS, features), 0, self.POOL)
        places = features + 2 * margin - bins + 1
        self.pool = min(pool, places)
        self.filters = nn.Conv2d(
            1, settings.channels, (frames, bins), (stride, 1), (frames // 2, margin)
        )
        bands, self.second = places // self.pool, None
        if second:
            self.second = _SecondConvolution(settings.channels, second, bands, later_stride)
            bands = self.second.bands
        self.project = nn.Linear(bands * (second or settings.channels), width)

    def front_end(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The subsampled frames, (batch, frames, width), and their length mask, (batch, frames)."""
        mask = length_mask(lengths, features.shape[1])
        # Channels come last in memory throughout, which is what the CPU's kernels are fast at.
        image = (features * mask[..., None]).unsqueeze(-1).permute(0, 3, 1, 2)
        bands = F.max_pool2d(self.filters(image), (1, self.pool)).relu()
        if self.second is not None:
            bands = self.second(bands * mask[:, None, :: self.filters.stride[0], None]).relu()
        # A view's strides would depend on the length's remainder, and so would a compiled block.
        kept = mask[:, :: self.subsampling].contiguous()
        return self.project(bands.permute(0, 2, 3, 1).flatten(2)), kept
