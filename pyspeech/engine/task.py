"""What the engine asks of a task."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from torch import Tensor, nn

from pyspeech.data.plans import Examples, Plan

Batch = TypeVar("Batch", bound=tuple[object, ...])
"""A `NamedTuple`. The engine moves the tensors among its fields to the device."""


@dataclass(frozen=True)
class Sum:
    """A figure summed over `count` things. Means are taken once, over all ranks."""

    total: Tensor
    count: int


class Dataset(ABC, Generic[Batch]):
    """Items, such as utterances, from which batches are made."""

    names: Sequence[str]
    lengths: Sequence[int]

    @abstractmethod
    def load(self, examples: Examples) -> Batch:
        """Make a batch on the CPU. The same examples must always give the same batch."""


class Task(ABC, Generic[Batch]):
    """A model, its data and its losses. It knows nothing of ranks, optimisers or checkpoints."""

    training_set: Dataset[Batch]
    cv_set: Dataset[Batch]
    plan: Plan

    @abstractmethod
    def build_model(self) -> nn.Module: ...

    @abstractmethod
    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """The named losses. Training lowers the sum of their means."""

    @abstractmethod
    def counts(self, examples: Examples) -> Mapping[str, int]:
        """The count that each loss will have on these training examples.

        Knowing them beforehand lets each rank and micro-batch divide by the whole step's count.
        """

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """The named figures that a schedule may watch."""
        return self.losses(model, batch)
