"""Transformer and Conformer encoders. Their blocks are pre-norm, which eases the warm-up."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.attention import MultiHeadAttention
from pyspeech.nn.encoders.base import SpectrogramEncoder
from pyspeech.nn.encoders.settings import ConformerSettings, TransformerSettings
from pyspeech.nn.layers import DepthwiseConvolution, Dropout, add_positions, feed_forward


class Transformer(SpectrogramEncoder):
    """The encoder of Vaswani et al. (2017), behind a convolution over time and frequency."""

    def __init__(self, features: int, settings: TransformerSettings) -> None:
        super().__init__(features, settings.width, settings)
        self.width, self.reach = settings.width, None
        self.input_norm, self.norm = nn.LayerNorm(self.width), nn.LayerNorm(self.width)
        self.blocks = nn.ModuleList(_TransformerBlock(settings) for _ in range(settings.layers))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, mask = self.front_end(features, lengths)
        # Normalise first, so that the positional encoding does not dominate the features.
        hidden = add_positions(self.input_norm(hidden))
        for block in self.blocks:
            hidden = block(hidden, mask)
        normalised: Tensor = self.norm(hidden)
        return normalised


class Conformer(SpectrogramEncoder):
    """Gulati et al. (2020), with rotary positions, and layer normalisation in the convolution.

    With chunks, its attention is masked and its convolution is causal, so that it can stream.
    """

    def __init__(self, features: int, settings: ConformerSettings) -> None:
        super().__init__(features, settings.width, settings)
        self.width, self.reach = settings.width, None
        self.blocks = nn.ModuleList(_ConformerBlock(settings) for _ in range(settings.layers))
        self._chunk, self._left_chunks = settings.chunk, settings.left_chunks

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden, mask = self.front_end(features, lengths)
        visible = _chunk_mask(mask, self._chunk, self._left_chunks) if self._chunk else None
        for block in self.blocks:
            hidden = block(hidden, mask, visible)
        return hidden


def _chunk_mask(mask: Tensor, chunk: int, left_chunks: int) -> Tensor:
    """From the length mask to (batch, 1, frames, frames): true where a frame may attend."""
    chunks = torch.arange(mask.shape[1], device=mask.device) // chunk
    age = chunks[:, None] - chunks
    # Padding may attend to padding, since a frame that sees nothing would become NaN.
    return (age >= 0) & (age <= left_chunks) & (mask[:, None, None] | ~mask[:, None, :, None])


class _TransformerBlock(nn.Module):
    def __init__(self, settings: TransformerSettings) -> None:
        super().__init__()
        self.attend = _SelfAttention(settings.width, settings.heads, rotary=False)
        self.feed_forward = feed_forward(settings.width, settings.inner_width, nn.ReLU())
        self.dropout = Dropout(settings.dropout)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """hidden: (batch, frames, width); mask: (batch, frames), false at padding."""
        hidden = hidden + self.dropout(self.attend(hidden, mask[:, None, None]))
        output: Tensor = hidden + self.dropout(self.feed_forward(hidden))
        return output


class _ConformerBlock(nn.Module):
    def __init__(self, settings: ConformerSettings) -> None:
        super().__init__()
        self.first_half = feed_forward(settings.width, settings.inner_width, nn.SiLU())
        self.attend = _SelfAttention(settings.width, settings.heads, rotary=True)
        self.convolve = _GatedConvolution(settings)
        self.second_half = feed_forward(settings.width, settings.inner_width, nn.SiLU())
        self.norm = nn.LayerNorm(settings.width)
        self.dropout = Dropout(settings.dropout)
        for branch in self.first_half, self.attend, self.convolve, self.second_half:
            _scale_down_output(branch)

    def forward(self, hidden: Tensor, mask: Tensor, visible: Tensor | None) -> Tensor:
        """hidden: (batch, frames, width); mask: (batch, frames), false at padding."""
        visible = mask[:, None, None] if visible is None else visible
        hidden = hidden.add(self.dropout(self.first_half(hidden)), alpha=0.5)
        hidden = hidden + self.dropout(self.attend(hidden, visible))
        hidden = hidden + self.dropout(self.convolve(hidden, mask))
        hidden = hidden.add(self.dropout(self.second_half(hidden)), alpha=0.5)
        normalised: Tensor = self.norm(hidden)
        return normalised


@torch.no_grad()
def _scale_down_output(branch: nn.Module) -> None:
    """Shrink a residual branch's last layer, so that an untrained block is near the identity.

    At full scale the branches dominate their input, and CTC emits only blanks for several more
    epochs.
    """
    *_, last = (module for module in branch.modules() if isinstance(module, nn.Linear))
    last.weight.mul_(0.05)
    last.bias.zero_()


class _SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, *, rotary: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = MultiHeadAttention(width, heads, width, rotary=rotary)

    def forward(self, hidden: Tensor, visible: Tensor) -> Tensor:
        """`visible` broadcasts to (batch, heads, frames, frames), and is true where one attends."""
        hidden = self.norm(hidden)
        mixed: Tensor = self.attention(hidden, self.attention.key_value(hidden), visible)
        return mixed


class _GatedConvolution(nn.Module):
    def __init__(self, settings: ConformerSettings) -> None:
        super().__init__()
        width, look_ahead = settings.width, 0 if settings.chunk else None
        self.gates = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.over_time = DepthwiseConvolution(width, settings.kernel, look_ahead)
        self.output = nn.Sequential(nn.LayerNorm(width), nn.SiLU(), nn.Linear(width, width))

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        mixed: Tensor = self.output(self.over_time(F.glu(self.gates(hidden)) * mask[..., None]))
        return mixed
