"""What the engine asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from pyspeech.aliases import former_keywords, link_methods
from pyspeech.data.frame_buffer import FrameBuffer
from pyspeech.data.plans import Examples, Plan
from pyspeech.engine.inventory import Inventory

Batch = TypeVar("Batch", bound=tuple[object, ...])
"""A `NamedTuple`. The engine moves the tensors among its fields to the device."""

Alignments = Mapping[str, Sequence[NDArray[np.int32]]]
"""The labels of each item of `train`, `dev` and each further CV set."""

_RENAMED_METHODS = {"costly_figures": "expensive_metrics", "pictures": "plots"}


@dataclass(frozen=True)
class Sum:
    """A loss or metric summed over `count` units. The mean is taken once, over all ranks."""

    total: Tensor
    count: int


class Dataset(ABC, Generic[Batch]):
    """Items, such as utterances, from which batches are made."""

    names: Sequence[str]
    lengths: Sequence[int]
    divisible: bool = False
    """Whether cross-validation may take an item in pieces, if it is too long for one batch."""

    @abstractmethod
    def load(self, examples: Examples) -> Batch:
        """Make a batch on the CPU. The same examples must always give the same batch."""


class Task(ABC, Generic[Batch]):
    """A model, its data and its losses. It knows nothing of ranks, optimisers or checkpoints."""

    training_set: Dataset[Batch]
    cv_set: Dataset[Batch]
    plan: Plan
    more_cv_sets: Mapping[str, Dataset[Batch]] = MappingProxyType({})
    """Further CV sets. Their metrics are named `SET/metric`."""
    output_inventory: Inventory | None = None
    """The output labels. Without them, `init_from` matches tensors by name and shape only."""
    realign_before: Collection[int] = ()
    """The iterations before which the trainer calls `realign` on every item of every set."""
    loads_in_workers: bool = False
    """Whether the data sets' `load` is safe in forked processes, and its batches can be pickled.

    It is not safe if it reads from a file that was opened earlier: the workers share its position.
    """
    shuffle_buffer: FrameBuffer | None = None
    """What the training set gathers its batches from. Workers then fill it, and make no batches."""

    @abstractmethod
    def build_model(self) -> nn.Module: ...

    @abstractmethod
    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """The named losses. Training minimises the weighted sum of their means."""

    @abstractmethod
    def counts(self, examples: Examples) -> Mapping[str, int]:
        """The count that each loss will have on these training examples.

        Knowing them beforehand lets each rank and micro-batch divide by the whole step's count.
        """

    def begin_iteration(self, model: nn.Module, iteration: int) -> None:
        """Called before an iteration's steps, and again if it resumes. It may change the losses."""
        return

    def realign(self, model: nn.Module, name: str, item: int) -> NDArray[np.int32]:
        """New labels for one item of the named set, from the last accepted model."""
        raise NotImplementedError("a task with realign_before must have realign()")

    def realign_together(
        self, model: nn.Module, name: str, items: Sequence[int]
    ) -> list[NDArray[np.int32]]:
        """The same for several items. Override it to run them through a GPU in batches."""
        return [self.realign(model, name, item) for item in items]

    def use_alignments(self, alignments: Alignments) -> None:
        """Train and validate on these labels from now on. A resumed run is given them again."""
        raise NotImplementedError("a task with realign_before must have use_alignments()")

    def loss_weights(self) -> Mapping[str, float]:
        """The weight of each loss in training. A loss that is left out has weight 1."""
        return {}

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """The named CV metrics, any of which can be `schedule.metric`."""
        return self.losses(model, batch)

    def expensive_metrics(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """CV metrics that early iterations may skip, such as those that need decoding."""
        return {}

    def outputs(self, model: nn.Module, batch: Batch) -> Sequence[Any]:
        """What `judge` needs of each CV example, in a form that can be sent between processes."""
        return ()

    def judge(self, outputs: Sequence[Any]) -> Mapping[str, float]:
        """Metrics of a whole CV set that are not means, such as an equal error rate.

        The outputs come in the same order on any number of ranks.
        """
        return {}

    @former_keywords(figures="metrics")
    def combine(self, metrics: dict[str, float]) -> dict[str, float]:
        """Add metrics derived from one CV set's means. The expensive ones may be missing."""
        return metrics

    def plots(self, model: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        """Named (height, width) images of a CV batch, on any scale, for monitoring training."""
        return {}

    def data_buffers(self, model: nn.Module) -> Collection[str]:
        """The buffers that hold statistics of this task's data, which `init_from` never copies.

        By default, the buffers of the top-level module, and not those of its submodules.
        """
        return [name for name, _ in model.named_buffers(recurse=False)]

    # Former names, which may still be called, overridden, or replaced on one task.
    costly_figures = expensive_metrics
    pictures = plots

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for former, new in _RENAMED_METHODS.items():
            link_methods(cls, former, new)

    if not TYPE_CHECKING:  # A type checker would take this to allow any attribute.

        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name in _RENAMED_METHODS:
                super().__setattr__(_RENAMED_METHODS[name], value)
