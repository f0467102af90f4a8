"""The convolutional encoder."""

from torch import Tensor, nn

from pyspeech.nn.encoders.base import SpectrogramEncoder
from pyspeech.nn.encoders.settings import ConvolutionalSettings
from pyspeech.nn.layers import DepthwiseConvolution, Dropout, feed_forward


class Convolutional(SpectrogramEncoder):
    """A convolution over time and frequency, then depthwise convolution blocks over time."""

    def __init__(self, features: int, settings: ConvolutionalSettings) -> None:
        super().__init__(features, settings.width, settings)
        self.width = settings.width
        self.reach = settings.receptive_field().left  # It never sees further ahead than back.
        self.blocks = nn.ModuleList(_Block(settings, n) for n in settings.look_ahead_by_layer)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, mask = self.front_end(features, lengths)
        mask = mask[..., None].to(hidden.dtype)
        for block in self.blocks:
            hidden = block(hidden, mask)
        normalised: Tensor = self.norm(hidden)
        return normalised


class _Block(nn.Module):
    """Mix over time, channel by channel, then over channels: a ConvNeXt block in one dimension."""

    def __init__(self, settings: ConvolutionalSettings, look_ahead: int) -> None:
        super().__init__()
        self.over_time = DepthwiseConvolution(settings.width, settings.kernel, look_ahead)
        self.over_channels = feed_forward(settings.width, 2 * settings.width, nn.ReLU())
        self.dropout = Dropout(settings.dropout)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """hidden: (batch, frames, width); mask: (batch, frames, 1), 0 at padding."""
        change: Tensor = self.dropout(self.over_channels(self.over_time(hidden * mask)))
        return hidden + change
