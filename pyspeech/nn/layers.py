"""Small parts that encoders and decoders share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def length_mask(lengths: Tensor, frames: int) -> Tensor:
    """(batch,) to (batch, frames): true within each example, false at its padding."""
    return torch.arange(frames, device=lengths.device) < lengths[:, None]


def add_positions(hidden: Tensor, first: int = 0) -> Tensor:
    """Add the sinusoids of Vaswani et al. (2017) to (batch, frames, width), from frame `first`."""
    angles = _angles(hidden, first)
    waves = torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
    return hidden + waves[:, : hidden.shape[-1]].to(hidden.dtype)


def rotate(hidden: Tensor) -> Tensor:
    """Rotary positions (Su et al., 2021) for (..., frames, width), whose width is even.

    Each pair of channels rotates with time, so a dot product depends on the relative position.
    """
    angles = _angles(hidden, 0)
    # The compiler fuses real arithmetic but not complex, and ONNX has no complex numbers.
    if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined]
        x, y = hidden.float().unflatten(-1, (-1, 2)).unbind(-1)
        cos, sin = angles.cos(), angles.sin()
        return torch.stack([x * cos - y * sin, x * sin + y * cos], -1).flatten(-2).to(hidden.dtype)
    pairs = torch.view_as_complex(hidden.float().unflatten(-1, (-1, 2)))
    turned = pairs * torch.complex(angles.cos(), angles.sin())
    return torch.view_as_real(turned).flatten(-2).to(hidden.dtype)


def _angles(hidden: Tensor, first: int) -> Tensor:
    frames, width = hidden.shape[-2:]
    rates: Tensor = 10_000 ** (-torch.arange(0, width, 2, device=hidden.device) / width)
    return torch.arange(first, first + frames, device=hidden.device)[:, None] * rates


class Dropout(nn.Dropout):
    """Dropout with four mask values per random number, since on a CPU the RNG is the main cost."""

    def forward(self, hidden: Tensor) -> Tensor:
        if not (self.training and self.p and hidden.is_cpu) or torch.compiler.is_compiling():
            return F.dropout(hidden, self.p, self.training)
        words = torch.empty(-(-hidden.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        samples = words.view(torch.int16)[: hidden.numel()].view(hidden.shape)
        kept = samples >= int(self.p * 2**16) - 2**15
        return hidden * kept.to(hidden.dtype).div_(1 - self.p)


def feed_forward(width: int, inner_width: int, activation: nn.Module) -> nn.Sequential:
    """The position-wise feed-forward branch of a pre-norm residual block."""
    return nn.Sequential(
        nn.LayerNorm(width),
        nn.Linear(width, inner_width),
        activation,
        nn.Linear(inner_width, width),
    )


class DepthwiseConvolution(nn.Conv2d):
    """A convolution over time, channel by channel.

    It is two-dimensional because only that kind has fast CPU kernels for channels-last data.
    """

    def __init__(self, width: int, kernel: int, look_ahead: int | None = None) -> None:
        """It is centred, unless it is to see `look_ahead` frames ahead, which must be fewer."""
        ahead = kernel // 2 if look_ahead is None else look_ahead
        super().__init__(width, width, (1, kernel), padding=(0, ahead), groups=width)
        self._more_behind = kernel - 1 - 2 * ahead

    def forward(self, hidden: Tensor) -> Tensor:
        """(batch, frames, width), zero at padding, to the same shape."""
        if self._more_behind:
            hidden = F.pad(hidden, (0, 0, self._more_behind, 0))
        mixed = super().forward(hidden.unsqueeze(1).permute(0, 3, 1, 2))
        return mixed.permute(0, 2, 3, 1).squeeze(1)
