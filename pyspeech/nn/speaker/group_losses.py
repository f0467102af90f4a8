"""Losses that compare embeddings within groups.

Each takes (groups, speakers, utterances, size), and gives the sum of every embedding's loss.
"""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Triplet(nn.Module):
    """Each anchor's farthest positive against its nearest negative (Hermans et al., 2017)."""

    def __init__(self, margin: float) -> None:
        super().__init__()
        self.margin = margin

    def forward(self, embeddings: Tensor) -> Tensor:
        _, speakers, utterances, _ = embeddings.shape
        units = F.normalize(embeddings.flatten(1, 2), dim=-1)
        # Untrained embeddings lie close together, where 2 − 2·cos would be mostly rounding error.
        distances = torch.cdist(units, units, compute_mode="donot_use_mm_for_euclid_dist")
        owners = torch.arange(speakers, device=units.device).repeat_interleave(utterances)
        same = owners[:, None] == owners
        farthest = distances.masked_fill(~same, 0).amax(dim=-1)
        nearest = distances.masked_fill(same, torch.inf).amin(dim=-1)
        return (farthest - nearest + self.margin).relu().sum()


class Ge2e(nn.Module):
    """The generalised end-to-end loss (Wan et al., 2018): each embedding against each centroid."""

    def __init__(self, form: Literal["softmax", "contrast"]) -> None:
        super().__init__()
        self.form = form
        self.weight = nn.Parameter(torch.tensor(10.0))
        self.bias = nn.Parameter(torch.tensor(-5.0))

    def forward(self, embeddings: Tensor) -> Tensor:
        units = F.normalize(embeddings, dim=-1)
        totals = units.sum(dim=2)
        to_all = torch.einsum("gsud,gcd->gsuc", units, F.normalize(totals, dim=-1))
        to_own = F.cosine_similarity(units, totals[:, :, None] - units, dim=-1)
        own, others = (self.weight.abs() * cosines + self.bias for cosines in (to_own, to_all))
        is_own = torch.eye(units.shape[1], dtype=torch.bool, device=units.device)[:, None]
        others = others.masked_fill(is_own, -torch.inf)
        if self.form == "softmax":
            return (torch.logaddexp(own, others.logsumexp(dim=-1)) - own).sum()
        return (1 - own.sigmoid() + others.amax(dim=-1).sigmoid()).sum()
