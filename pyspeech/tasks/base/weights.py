"""A trained network's file: its weights, and the sizes that it takes to build it again."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from torch import Tensor, nn

from pyspeech.engine.checkpoints import load_tensors, save_tensors
from pyspeech.engine.learner import load_weights
from pyspeech.inference.torch_session import enough_memory, find_device
from pyspeech.storage.records import Format

M = TypeVar("M", bound=nn.Module)


@dataclass(frozen=True)
class Weights:
    tensors: Mapping[str, Tensor]
    facts: Mapping[str, Any]
    """What the data decided and the settings do not say, such as the number of tokens."""

    @classmethod
    def of(cls, model: nn.Module, **facts: Any) -> Self:
        return cls({name: tensor.cpu() for name, tensor in model.state_dict().items()}, facts)

    def write(self, path: Path, kind: Format) -> None:
        save_tensors(path, kind, {**self.facts, "weights": self.tensors})

    @classmethod
    def read(cls, path: Path, kind: Format) -> Self:
        record = load_tensors(path, kind)
        return cls(record.pop("weights"), record)

    @property
    def features(self) -> int:
        """The values in a frame of a `Network`'s input."""
        return len(self.tensors["mean"])

    def fill(self, model: M, device: str = "cpu") -> M:
        """Make a newly built model the trained one, ready for inference."""
        load_weights(model, self.tensors)
        with enough_memory("the model"):
            return model.to(find_device(device)).eval()
