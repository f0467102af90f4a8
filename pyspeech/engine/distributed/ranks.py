"""The processes of a training run, and their collective operations."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist

# An optimiser would import this later, and its default arguments would then keep the process group
# alive for ever. Gloo's threads would outlive the group, and sometimes abort the process's exit.
import torch.distributed.nn.functional
from torch import Tensor

from pyspeech.engine.distributed.launch import SCRATCH_VARIABLE, STORE_VARIABLE
from pyspeech.engine.distributed.rendezvous import meeting_across_hosts
from pyspeech.errors import UserError
from pyspeech.jobs import gpus
from pyspeech.storage import locks

log = logging.getLogger(__name__)

T = TypeVar("T")

_SHARED_VALUES = 2**21
_COLLECTIVE_TIMEOUT = timedelta(hours=6)
"""Long, as ranks wait out each other's validation. The launcher or the watchdog ends a lost run."""


@dataclass(frozen=True)
class Ranks:
    """This process's rank and the world size. The default is a single process on the CPU."""

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    shared_rows: Tensor | None = None
    """For CPU training on one machine: shared memory with a row per rank and one for sums."""

    @property
    def is_rank_zero(self) -> bool:
        return self.rank == 0

    def all_reduce(self, vector: Tensor) -> None:
        """Replace a vector by its sum over all ranks."""
        if self.size == 1:
            return
        if self.shared_rows is None:
            dist.all_reduce(vector)
            return
        # Several times faster than gloo's sockets. Each rank sums some of the columns.
        for piece in vector.split(self.shared_rows.shape[1]):
            rows = self.shared_rows[:, : len(piece)]
            rows[self.rank].copy_(piece)
            dist.barrier()
            first, second, *others, total = rows.tensor_split(self.size, dim=1)[self.rank]
            torch.add(first, second, out=total)
            for other in others:
                total += other
            dist.barrier()
            piece.copy_(rows[-1])

    def all_gather(self, value: T) -> list[T]:
        """Every rank's value, in the order of ranks."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def on_rank_zero(self, work: Callable[[], T]) -> T:
        """Call `work` on rank zero only, and broadcast its result to all ranks.

        Only rank zero touches the experiment's files, so no rank depends on how soon a shared file
        system shows another's writes.
        """
        box: list[Any] = [work() if self.is_rank_zero else None]
        if self.size > 1:
            dist.broadcast_object_list(box, src=0)
        return cast(T, box[0])

    @contextmanager
    def shared_memory(self, values: int) -> Iterator[tuple[Tensor, str]]:
        """Give the ranks of one machine a shared tensor of zeros, and the file that backs it.

        The file is unlinked when the block ends, but the memory stays valid.
        """
        path = self.on_rank_zero(lambda: _reserve(4 * values))
        yield torch.from_file(path, shared=True, size=values, dtype=torch.float32), path
        self.all_gather(None)
        self.on_rank_zero(lambda: os.unlink(path))


def _reserve(size: int) -> str:
    """Allocate the whole file, so that a full disk fails here and not later as a bus error."""
    folder = os.environ.get(SCRATCH_VARIABLE) or locks.temporary_folder()
    descriptor, path = tempfile.mkstemp(prefix="pyspeech-shared-", dir=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(bytes(size))
    except OSError as error:
        os.unlink(path)
        raise UserError(
            f"{path}: {error.strerror}. The training processes share {size / 2**20:.0f} MB there; "
            "set TMPDIR to a folder with room"
        ) from None
    return path


@contextmanager
def joining(need_gpu: bool = False) -> Iterator[Ranks]:
    """Join the processes that our launcher or torchrun started: by NCCL on GPUs, else by gloo."""
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    device = _choose_device(local_size, need_gpu)
    if size == 1:
        yield Ranks(device=device)
        return
    with ExitStack() as watched:
        meeting: dict[str, Any] = {"init_method": os.environ.get(STORE_VARIABLE, "env://")}
        if local_size < size:
            meeting = {"store": watched.enter_context(meeting_across_hosts(rank, size))}
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(
            backend, rank=rank, world_size=size, timeout=_COLLECTIVE_TIMEOUT, **meeting
        )
        ranks = Ranks(rank, size, device)
        if device.type == "cpu" and local_size == size:
            with ranks.shared_memory((size + 1) * _SHARED_VALUES) as (memory, _):
                ranks = replace(ranks, shared_rows=memory.view(size + 1, -1))
        yield ranks
        # Not after an error: this would wait for ranks that are themselves waiting for this one.
        dist.barrier()
        dist.destroy_process_group()


def _choose_device(processes: int, need_gpu: bool) -> torch.device:
    os.environ.update(gpus.granted())  # for a launch by hand within a Grid Engine job
    found = torch.cuda.device_count()
    if found >= processes:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        return device
    if need_gpu:
        raise UserError(
            f"--ngpu {processes} was given, but torch {torch.__version__} finds {found} GPUs here"
        )
    if found:
        log.warning("training on the CPU: %d processes need more than %d GPUs", processes, found)
    return torch.device("cpu")
