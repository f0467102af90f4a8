"""Getting batches to the device before they are needed."""

import threading
from collections.abc import Callable, Generator
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

import torch
from torch import Tensor

from pyspeech.engine.task import Batch

T = TypeVar("T")


def prefetch(items: Generator[T, None, None], depth: int) -> Generator[T, None, None]:
    """Run a generator in a thread, up to `depth` items ahead. Closing the result closes it too."""
    ready: SimpleQueue[tuple[T] | BaseException | None] = SimpleQueue()
    room, ended = threading.Semaphore(depth), threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    ready.put((item,))
                    room.acquire()
                    if ended.is_set():
                        break
        except BaseException as error:
            ready.put(error)
        else:
            ready.put(None)

    thread = threading.Thread(target=produce, name="prefetch", daemon=True)
    thread.start()
    try:
        while (found := ready.get()) is not None:
            if isinstance(found, BaseException):
                raise found
            room.release()
            yield found[0]
    finally:
        ended.set()
        room.release()
        thread.join()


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
