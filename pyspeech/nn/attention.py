"""Attention: the recurrent decoder's three scores, and the Transformer's multi-head form."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.layers import rotate


class Score(nn.Module):
    """How well each encoder state h suits the decoder state s.

    `key` gives Wh, once an utterance. `forward` maps those keys (batch, frames, width), s
    (batch, state width) and the last weights (batch, frames) to scores (batch, frames).
    """

    def __init__(self, memory_width: int, state_width: int, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(memory_width, width)
        self.query = nn.Linear(state_width, width, bias=False)


class DotScore(Score):
    """(Wh)·(Us), as in Chan et al. (2016)."""

    def forward(self, keys: Tensor, state: Tensor, last_weights: Tensor) -> Tensor:
        scores: Tensor = self.query(state)[:, None] @ keys.mT
        return scores[:, 0]


class AdditiveScore(Score):
    """v·tanh(Wh + Us), as in Bahdanau et al. (2015)."""

    def __init__(self, memory_width: int, state_width: int, width: int) -> None:
        super().__init__(memory_width, state_width, width)
        self.vector = nn.Parameter(torch.randn(width) / width**0.5)

    def forward(self, keys: Tensor, state: Tensor, last_weights: Tensor) -> Tensor:
        return torch.tanh(keys + self.query(state)[:, None]) @ self.vector


class LocationScore(AdditiveScore):
    """v·tanh(Wh + Us + Vf), f being the last weights filtered, as in Chorowski et al. (2015)."""

    FILTERS = 10

    def __init__(self, memory_width: int, state_width: int, width: int, reach: int) -> None:
        super().__init__(memory_width, state_width, width)
        self.reach = reach
        self.filters = nn.Linear(2 * reach + 1, self.FILTERS, bias=False)
        self.location = nn.Linear(self.FILTERS, width, bias=False)
        # The weights sum to 1, so taps need not shrink as the filters widen.
        nn.init.uniform_(self.filters.weight, -1, 1)
        # One filter begins by favouring the frames just after the last weights, so that even an
        # untrained decoder moves through the utterance from left to right.
        ahead = torch.arange(reach, -reach - 1, -1)
        with torch.no_grad():
            self.filters.weight[0] = torch.exp(-3 * ahead / reach) * (ahead >= 0)
            self.location.weight[:, 0] = self.vector.sign()

    def forward(self, keys: Tensor, state: Tensor, last_weights: Tensor) -> Tensor:
        # At this size a product over windows is quicker than a call to a convolution.
        windows = F.pad(last_weights, (self.reach, self.reach)).unfold(1, 2 * self.reach + 1, 1)
        return super().forward(keys + self.location(self.filters(windows)), state, last_weights)


class MultiHeadAttention(nn.Module):
    """Scaled dot-product attention. Keys and values are made apart, so a search can keep them."""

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
