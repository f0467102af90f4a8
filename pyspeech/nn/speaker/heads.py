"""Losses that classify an embedding among the training speakers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.speaker.settings import HeadSettings, MarginSettings, SoftmaxSettings


class Head(nn.Module):
    def __init__(self, settings: HeadSettings) -> None:
        super().__init__()
        self.label_smoothing = settings.label_smoothing

    def forward(self, embeddings: Tensor, speakers: Tensor, iteration: int) -> Tensor:
        """The summed cross-entropy of (batch, size) against (batch,)."""
        logits = self.logits(embeddings, speakers, iteration)
        return F.cross_entropy(
            logits, speakers, reduction="sum", label_smoothing=self.label_smoothing
        )

    def logits(self, embeddings: Tensor, speakers: Tensor, iteration: int) -> Tensor:
        """(batch, speakers)"""
        raise NotImplementedError


class Softmax(Head):
    def __init__(self, size: int, speakers: int, settings: SoftmaxSettings) -> None:
        super().__init__(settings)
        self.hidden = nn.Sequential()
        if width := settings.hidden_width:
            self.hidden.extend([nn.ReLU(), nn.LayerNorm(size), nn.Linear(size, width)])
            self.hidden.extend([nn.ReLU(), nn.LayerNorm(width)])
        self.classes = nn.Linear(width or size, speakers)

    def logits(self, embeddings: Tensor, speakers: Tensor, iteration: int) -> Tensor:
        logits: Tensor = self.classes(self.hidden(embeddings))
        return logits


class MarginHead(Head):
    """Logits are scaled cosines to each speaker's weights, with a margin on the true speaker."""

    def __init__(self, size: int, speakers: int, settings: MarginSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.directions = nn.Parameter(nn.init.xavier_uniform_(torch.empty(speakers, size)))

    def logits(self, embeddings: Tensor, speakers: Tensor, iteration: int) -> Tensor:
        cosines = F.normalize(embeddings) @ F.normalize(self.directions).T
        own = cosines.gather(1, speakers[:, None])
        # The arc cosine has no finite slope at ±1.
        lowered = self.with_margin(own.clamp(-1 + 1e-6, 1 - 1e-6), self.settings.margin)
        blended = own.lerp(lowered, self.settings.blend_at(iteration))
        return self.settings.scale * cosines.scatter(1, speakers[:, None], blended)

    def with_margin(self, cosine: Tensor, margin: float) -> Tensor:
        raise NotImplementedError


class CosFace(MarginHead):
    """Wang et al. (2018)."""

    def with_margin(self, cosine: Tensor, margin: float) -> Tensor:
        return cosine - margin


class ArcFace(MarginHead):
    """Deng et al. (2019). Past π the cosine would rise again, so a fixed amount is taken off."""

    def with_margin(self, cosine: Tensor, margin: float) -> Tensor:
        angle = cosine.acos() + margin
        return torch.where(angle <= math.pi, angle.cos(), cosine - margin * math.sin(margin))


class SphereFace(MarginHead):
    """Liu et al. (2017): the cosine of a multiple of the angle, extended to be monotonic."""

    def with_margin(self, cosine: Tensor, margin: float) -> Tensor:
        angle = margin * cosine.acos()
        half_turns = (angle / math.pi).floor()
        return (angle - math.pi * half_turns).cos() - 2 * half_turns
