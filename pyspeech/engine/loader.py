"""From planned examples to batches: in line, in a thread, or in worker processes.

A batch depends only on its examples, and batches keep their order, so the choice changes no result.
"""

import os
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
import torch

from pyspeech.data.frame_buffer import FrameBuffer, Utterance
from pyspeech.data.plans import Examples
from pyspeech.engine.loading_workers import map_in_workers
from pyspeech.engine.prefetch import pin_memory, prefetch
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Dataset, Task
from pyspeech.jobs.local import core_count

T = TypeVar("T")

Step = tuple[Examples, Sequence[Examples]]
"""A step's examples, and the micro-batches of them that this rank loads."""
Loaded = Generator[tuple[Examples, Iterable[Any]], None, None]

MAX_AUTOMATIC_WORKERS = 32

_STEPS_AHEAD = 4
# A request to a worker costs about a millisecond, so small steps share one.
_REQUEST_FRAMES, _BUFFER_REQUEST_FRAMES, _MAX_REQUEST_STEPS = 8192, 65536, 256


def cores_per_rank() -> int:
    """The job's cores on this node, divided among the node's ranks."""
    return max(1, core_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@dataclass
class Loader:
    """Loads batches for one rank, and counts the time for which that rank waits for them."""

    device: torch.device
    workers: int = 0
    waited: float = 0.0
    """Seconds, over all that it has loaded."""

    @classmethod
    def for_task(cls, task: Task[Any], settings: TrainSettings, device: torch.device) -> Self:
        """By default, a GPU's rank has a worker on each core but its own, and a CPU's has none."""
        if settings.loading_workers is not None:
            return cls(device, settings.loading_workers)
        if device.type != "cuda" or not task.loads_in_workers:
            return cls(device)
        return cls(device, min(cores_per_rank() - 1, MAX_AUTOMATIC_WORKERS))

    def load(
        self, data: Dataset[Any], steps: Iterable[Step], buffer: FrameBuffer | None = None
    ) -> Loaded:
        """Give each step's examples with its batches. Closing the result ends the workers.

        `buffer` is the one that `data` gathers its batches from, if any.
        """
        if self.workers and buffer:
            loaded = self._through_buffer(data, steps, buffer)
        elif self.workers:
            loaded = self._in_workers(data, steps)
        elif self.device.type == "cuda":
            loaded = ((examples, list(self._batches(data, parts))) for examples, parts in steps)
        else:
            # On the CPU, a thread would only take time from those that compute.
            for examples, parts in self._timed(iter(steps)):
                yield examples, self.load_now(data, parts)
            return
        with closing(prefetch(loaded, _STEPS_AHEAD)) as ahead:
            yield from self._timed(ahead)

    def load_now(self, data: Dataset[Any], parts: Sequence[Examples]) -> Iterator[Any]:
        """Load each batch as it is asked for, so that only one is in memory."""
        return self._timed(self._batches(data, parts))

    def _batches(self, data: Dataset[Any], parts: Sequence[Examples]) -> Iterator[Any]:
        return (pin_memory(data.load(part), self.device) for part in parts)

    def _in_workers(self, data: Dataset[Any], steps: Iterable[Step]) -> Loaded:
        def work(request: list[Sequence[Examples]]) -> list[list[Any]]:
            return [[data.load(part) for part in parts] for parts in request]

        groups = _grouped(steps, _REQUEST_FRAMES)
        requests = ((group, [parts for _, parts in group]) for group in groups)
        with closing(map_in_workers(work, requests, self.workers, self.device)) as results:
            for group, loaded in results:
                for (examples, _), batches in zip(group, loaded, strict=True):
                    yield examples, batches

    def _through_buffer(
        self, data: Dataset[Any], steps: Iterable[Step], buffer: FrameBuffer
    ) -> Loaded:
        """The workers read utterances, and this thread gathers the batches from them.

        Every step draws on the whole buffer, so a worker that made batches would read all of it.
        """

        def work(items: list[int]) -> dict[int, Utterance]:
            return {item: buffer.read(item) for item in items}

        requests = _utterance_requests(steps, buffer)
        try:
            with closing(map_in_workers(work, requests, self.workers, self.device)) as results:
                for group, utterances in results:
                    buffer.read_ahead.update(utterances)
                    for examples, parts in group:
                        yield examples, list(self._batches(data, parts))
                    if group:
                        buffer.read_ahead.clear()
        finally:
            buffer.read_ahead.clear()

    def _timed(self, items: Iterator[T]) -> Iterator[T]:
        began = time.perf_counter()
        for item in items:
            self.waited += time.perf_counter() - began
            yield item
            began = time.perf_counter()
        self.waited += time.perf_counter() - began


def _grouped(steps: Iterable[Step], frames: int) -> Iterator[list[Step]]:
    """Runs of consecutive steps, each of which holds at least so many frames over all ranks."""
    group: list[Step] = []
    total = 0
    for step in steps:
        group.append(step)
        total += int(step[0].lengths.sum())
        if total >= frames or len(group) == _MAX_REQUEST_STEPS:
            yield group
            group, total = [], 0
    if group:
        yield group


def _utterance_requests(
    steps: Iterable[Step], buffer: FrameBuffer
) -> Iterator[tuple[list[Step], list[int]]]:
    """The items that steps bring into the buffer. Steps come with the last items that they need.

    This is a forecast. The buffer itself reads whatever it turns out to lack.
    """
    last_used, now = np.full(len(buffer.stored_frames), -np.inf), 0
    for group in _grouped(steps, _BUFFER_REQUEST_FRAMES):
        own = [part.items for _, parts in group for part in parts]
        items = np.unique(np.concatenate(own)) if own else np.empty(0, np.int64)
        new = items[now - last_used[items] > buffer.size]
        now += sum(int(examples.lengths.sum()) for examples, _ in group)
        last_used[items] = now
        pieces = -(-int(buffer.stored_frames[new].sum()) // _BUFFER_REQUEST_FRAMES)
        *earlier, last = np.array_split(new, max(1, min(pieces, len(new))))
        for piece in earlier:
            yield [], piece.tolist()
        yield group, last.tolist()
