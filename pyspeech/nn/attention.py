"""Multi-head attention, which encoders, decoders and synthesisers share."""

import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.layers import rotate


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention. Keys and values are projected separately, for caching."""

    def __init__(self, width: int, heads: int, source_width: int, *, rotary: bool = False) -> None:
        super().__init__()
        self.heads, self.rotary = heads, rotary
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(source_width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, hidden: Tensor, keys_values: Tensor, mask: Tensor | None) -> Tensor:
        """Let `hidden`, (batch, steps, width), attend to a source.

        `keys_values` is `key_value(source)`: (batch or 1, frames, 2 × width). `mask` broadcasts to
        (batch, heads, steps, frames), and is true where a step may look. Rows that share one
        source attend as one row of many steps, so they must share a mask of frames too.
        """
        sources, frames, _ = keys_values.shape
        head = self.heads, hidden.shape[-1] // self.heads
        queries = self.query(hidden).view(sources, -1, *head).transpose(1, 2)
        keys, values = keys_values.view(sources, frames, 2, *head).transpose(1, 3).unbind(2)
        if self.rotary:
            queries, keys = rotate(queries), rotate(keys)
        mixed = F.scaled_dot_product_attention(queries, keys, values, mask)
        output: Tensor = self.output(mixed.transpose(1, 2).reshape(hidden.shape))
        return output
