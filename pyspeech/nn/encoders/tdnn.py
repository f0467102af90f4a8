"""The time-delay neural network (TDNN) encoder."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.encoders.base import Encoder
from pyspeech.nn.encoders.settings import (
    TdnnSettings,
)
from pyspeech.nn.layers import Dropout, length_mask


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
        hidden, mask = features, length_mask(lengths, features.shape[1])[..., None]
        for layer, offsets, stride in zip(self.layers, self.contexts, self.strides, strict=True):
            frames, margin = hidden.shape[1], max(map(abs, offsets))
            padded = F.pad(hidden * mask, (0, 0, margin, margin))
            shifted = [padded[:, margin + at : margin + at + frames : stride] for at in offsets]
            hidden, mask = layer(torch.cat(shifted, dim=-1)), mask[:, ::stride]
        return hidden
