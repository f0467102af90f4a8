"""The attention scores of recurrent decoders: dot-product, additive and location-aware."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Score(nn.Module):
    """The attention score of each encoder state h, given the decoder state s.

    `key` computes Wh, once per utterance. `forward` maps those keys (batch, frames, width), s
    (batch, state width) and the previous weights (batch, frames) to scores (batch, frames).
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
