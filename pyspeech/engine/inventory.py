"""The labels of a model's outputs, by which `init_from` matches the rows of output layers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

LABELS_KEY = "labels"
"""Where a checkpoint or a model's file keeps the labels of its inventory."""


@dataclass(frozen=True)
class Source:
    """A file of weights to start from."""

    path: Path
    weights: Mapping[str, Tensor]
    record: Mapping[str, Any]
    """The file's whole content."""


@dataclass(frozen=True)
class Inventory:
    """A task's states, tokens, events or speakers."""

    labels: Sequence[str]
    """The label of each output, in order. Equal labels mean the same in any two models."""
    build: Callable[[int], nn.Module]
    """Builds the task's model for a given number of labels."""
    recover: Callable[[Source], Sequence[str] | None]
    """Finds the labels of a source that does not hold them, from the files beside it."""
    blocks: int = 1
    """How many times the labels repeat along a tensor, as when a frame gives several outputs."""

    def axes(self, own: Mapping[str, Tensor]) -> dict[str, list[int]]:
        """The model's tensors that depend on the labels, and along which axes.

        They are found by building the model with one more label, so this works for a user's
        network.
        """
        with torch.random.fork_rng(devices=[]):
            larger = self.build(len(self.labels) + 1).state_dict()
        return {
            name: [axis for axis, size in enumerate(own[name].shape) if size != other.shape[axis]]
            for name, other in larger.items()
            if name in own and own[name].shape != other.shape
        }

    def shared_with(self, theirs: Sequence[str]) -> dict[int, int]:
        """Map the index of each label that both models have to its index in `theirs`."""
        places = {label: place for place, label in enumerate(theirs)}
        return {ours: places[label] for ours, label in enumerate(self.labels) if label in places}

    def merged(
        self, fresh: Tensor, trained: Tensor, axes: Sequence[int], theirs: Sequence[str]
    ) -> Tensor | None:
        """`fresh` with the rows of shared labels copied from `trained`, or None if none can be."""
        shared = self.shared_with(theirs)
        if not shared or len(axes) != 1 or fresh.dim() != trained.dim():
            return None
        result = fresh.cpu().clone()
        into, rows = result.movedim(axes[0], 0), trained.movedim(axes[0], 0)
        lengths = self.blocks * len(self.labels), self.blocks * len(theirs)
        if (len(into), len(rows)) != lengths or into.shape[1:] != rows.shape[1:]:
            return None
        for ours, others in zip(into.chunk(self.blocks), rows.chunk(self.blocks), strict=True):
            ours[list(shared)] = others[list(shared.values())].to(ours.dtype)
        return result
