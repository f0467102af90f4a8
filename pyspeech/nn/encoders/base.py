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

    def __init__(self, subsampling: int = 1) -> None:
        super().__init__()
        self.frames_per_output = subsampling

    def output_lengths(self, lengths: Tensor) -> Tensor:
        """The output frames for inputs of these lengths: by default ⌈frames / subsampling⌉."""
        return -(-lengths // self.frames_per_output)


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
        """The subsampled frames, (batch, frames, width), and their length mask, (batch, frames)."""
        mask = length_mask(lengths, features.shape[1])
        # Channels come last in memory throughout, which is what the CPU's kernels are fast at.
        image = (features * mask[..., None]).unsqueeze(-1).permute(0, 3, 1, 2)
        bands = F.max_pool2d(self.filters(image), (1, self.pool)).relu()
        return self.project(bands.permute(0, 2, 3, 1).flatten(2)), mask[:, :: self.subsampling]
