"""Worker processes that map a function over requests in order, by torch's `DataLoader`."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import nullcontext
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from pyspeech.engine.shared_slots import SharedSlots
from pyspeech.errors import UserError

Tag = TypeVar("Tag")
Request = TypeVar("Request")
Result = TypeVar("Result")

_REQUESTS_PER_WORKER = 2
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGUSR1}


def map_in_workers(
    work: Callable[[Request], Result],
    requests: Iterable[tuple[Tag, Request]],
    workers: int,
    device: torch.device,
) -> Generator[tuple[Tag, Result], None, None]:
    """Give each request's tag with its result, whose tensors are pinned if `device` is a GPU.

    The workers are forked, so `work` sees this process as it is now. Iterate outside the main
    thread: there, `DataLoader` raises a worker's death from a signal handler, even in the middle
    of saving a checkpoint.
    """
    tags: deque[Tag] = deque()

    def numbered() -> Iterator[tuple[int, Request]]:
        for number, (tag, request) in enumerate(requests):
            tags.append(tag)
            yield number, request

    # A scheduler signals every process of a job, and the workers must last until the checkpoint.
    # They inherit this thread's mask.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    pinned = device.type == "cuda"
    # One slot more than the requests under way: the next is sent just before a result is read.
    with SharedSlots(_REQUESTS_PER_WORKER * workers + 1) as slots:
        others = set(multiprocessing.active_children())
        replies = _start(_Work(work, slots), numbered(), workers)
        processes = set(multiprocessing.active_children()) - others
        try:
            while tags:
                number = _next_number(replies, processes)
                # A new thread would otherwise open a context on GPU 0.
                with torch.cuda.device(device) if pinned else nullcontext():
                    result = slots.read(number, pinned)
                yield tags.popleft(), result
        finally:
            del replies  # This asks the workers to end, and waits a few seconds for them.
            _kill(processes)


class _Work(Dataset[int | Exception]):
    def __init__(self, work: Callable[[Any], object], slots: SharedSlots) -> None:
        self._work, self._slots = work, slots

    def __getitem__(self, numbered: tuple[int, Any]) -> int | Exception:
        number, request = numbered
        try:
            self._slots.write(number, self._work(request))
        except (UserError, OSError) as error:
            return error  # If it were raised, its message would become a traceback.
        return number


def _start(work: _Work, requests: Iterable[Any], workers: int) -> Iterator[Any]:
    loader = DataLoader(
        work,
        batch_size=None,
        sampler=requests,
        num_workers=workers,
        collate_fn=lambda reply: reply,
        worker_init_fn=_end_with_parent,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # The default one belongs to dropout.
        prefetch_factor=_REQUESTS_PER_WORKER,
    )
    try:
        return iter(loader)
    except OSError as error:
        raise UserError(
            f"cannot start {workers} loading workers: {error.strerror}. They need memory, open "
            "files and room in /dev/shm. Lower train.loading_workers; 0 needs none of these"
        ) from None


def _end_with_parent(_: int) -> None:
    """A worker shares its parent's locks and sockets, which must close as soon as that dies."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _next_number(replies: Iterator[Any], processes: set[BaseProcess]) -> int:
    try:
        reply: int | Exception = next(replies)
    except RuntimeError:
        if processes and not any(process.exitcode for process in processes):
            raise
        status = min((process.exitcode for process in processes if process.exitcode), default=1)
        _kill(processes)
        reply = _death(status)
    finally:
        del replies  # A traceback would keep the workers alive.
    if isinstance(reply, Exception):
        raise reply
    return reply


def _death(status: int) -> UserError:
    how = f"was killed by {signal.Signals(-status).name}" if status < 0 else "exited early"
    return UserError(
        f"a loading worker {how}. If the job ran out of memory, ask for more or lower "
        "train.loading_workers. Run the same command again to resume"
    )


def _kill(processes: set[BaseProcess]) -> None:
    for process in processes:
        process.kill()
        process.join()
