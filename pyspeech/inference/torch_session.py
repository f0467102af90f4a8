"""A torch network behind the runner's interface, on any device."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError, first_line
from pyspeech.inference.runner import Lengths, OutOfMemory, Outputs

Infer = Callable[[Tensor, Tensor], tuple[Mapping[str, Tensor], Tensor]]
"""From padded inputs and their lengths to named outputs and their lengths."""


def find_device(name: str) -> torch.device:
    """The device of a name such as `cpu`, `cuda` or `cuda:1`, if this machine has it."""
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # torch raises each of these.
        raise UserError(
            f"cannot use the device {name}: {first_line(error)}. Give cpu, or a GPU such as cuda:0"
        ) from None


@contextmanager
def enough_memory(work: str) -> Iterator[None]:
    """Give a remedy if the GPU's memory runs out in a block. `work` says what it was needed for."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise OutOfMemory(
            f"the GPU has too little free memory for {work}. Use one that nothing else is using, "
            "cut long recordings with a `segments` file, or use the CPU: give run.sh --ngpu 0, or "
            "a command --device cpu"
        ) from None


class TorchSession:
    def __init__(self, infer: Infer, device: torch.device) -> None:
        """`infer` belongs to a network that is on `device`, in evaluation mode."""
        self._infer, self._device = infer, device
        self.on_cpu = device.type == "cpu"

    @torch.no_grad()
    def __call__(self, inputs: Matrix, lengths: Lengths) -> tuple[Outputs, Lengths]:
        with enough_memory(f"an input of {inputs.shape[1]} frames"):
            given = (torch.from_numpy(array).to(self._device) for array in (inputs, lengths))
            outputs, frames = self._infer(*given)
        return {name: each.cpu().numpy() for name, each in outputs.items()}, frames.cpu().numpy()
