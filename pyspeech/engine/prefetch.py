"""Getting batches to the device before they are needed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from pyspeech.engine.task import Batch

T = TypeVar("T")
R = TypeVar("R")


def prefetch(load: Callable[[T], R], requests: Iterable[T], depth: int) -> Iterator[R]:
    """Like `map`, with a thread working up to `depth` requests ahead."""
    if depth == 0:
        yield from map(load, requests)
        return
    with ThreadPoolExecutor(1, "prefetch") as thread:
        waiting: deque[Future[R]] = deque()
        for request in requests:
            waiting.append(thread.submit(load, request))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def prefetch_depth(device: torch.device) -> int:
    """On the CPU a loading thread would only take time from the computing ones."""
    return 4 if device.type == "cuda" else 0


def pin_memory(batch: Batch, device: torch.device) -> Batch:
    """Put a batch in pinned memory, so that it can be copied to a GPU asynchronously."""
    if device.type != "cuda":
        return batch
    with torch.cuda.device(device):  # A new thread would otherwise open a context on GPU 0.
        return _map_tensors(batch, Tensor.pin_memory)


def to_device(batch: Batch, device: torch.device) -> Batch:
    return _map_tensors(batch, lambda tensor: tensor.to(device, non_blocking=True))


def _map_tensors(batch: Batch, change: Callable[[Tensor], Tensor]) -> Batch:
    kind: Callable[..., Batch] = type(batch)
    return kind(*(change(part) if isinstance(part, Tensor) else part for part in batch))
