"""The processes of one training, and how they agree."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from pyspeech.engine.launch import STORE_VARIABLE
from pyspeech.errors import UserError

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    """This process's place among all. The default is a process on its own, on the CPU."""

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> None:
        """Replace a tensor by its sum over all ranks."""
        if self.size > 1:
            dist.all_reduce(tensor)

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in the order of ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def on_leader(self, work: Callable[[], T]) -> T:
        """Do some work on rank 0 alone; all wait for it and get its result.

        Only the leader touches the experiment's files, so no rank depends on when a shared file
        system shows it another's writes.
        """
        box: list[Any] = [work() if self.leads else None]
        if self.size > 1:
            dist.broadcast_object_list(box, src=0)
        return cast(T, box[0])


@contextmanager
def joining(need_gpu: bool = False) -> Iterator[Ranks]:
    """Join the processes that our launcher or torchrun started: by NCCL on GPUs, else by gloo."""
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device = _choose_device(need_gpu)
    if size == 1:
        yield Ranks(device=device)
        return
    dist.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        init_method=os.environ.get(STORE_VARIABLE, "env://"),
        rank=rank,
        world_size=size,
    )
    yield Ranks(rank, size, device)
    # Not after an error: this would wait for ranks that are themselves waiting for this one.
    dist.barrier()
    dist.destroy_process_group()


def _choose_device(need_gpu: bool) -> torch.device:
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    gpus = torch.cuda.device_count()
    if gpus >= processes:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        return device
    if need_gpu:
        raise UserError(
            f"--ngpu {processes} was given, but torch {torch.__version__} finds {gpus} GPUs here"
        )
    if gpus:
        log.warning("training on the CPU: %d processes need more than %d GPUs", processes, gpus)
    return torch.device("cpu")
