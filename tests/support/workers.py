"""Real training processes that start in milliseconds, forked from one that has loaded torch."""

import multiprocessing
import os
import pickle
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import torch

from pyspeech.engine.distributed.launch import environment_on_one_machine
from pyspeech.engine.distributed.ranks import joining

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",
        "torch._dynamo",
        "pyspeech.api.stages",
        "pyspeech.engine.trainer",
        "pyspeech.tasks.hybrid.task",
    ]
)


def _work(function, arguments, rank, size, scratch, gpus):
    os.environ.update(environment_on_one_machine(rank, size, scratch))
    if not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)
    with joining() as ranks:
        Path(scratch, f"{rank}.result").write_bytes(pickle.dumps(function(ranks, *arguments)))


@contextmanager
def started(size, function, *arguments, gpus=False):
    """Run `function(ranks, *arguments)` on each rank, and give the processes and their folder."""
    with tempfile.TemporaryDirectory() as scratch:
        processes = [
            _CONTEXT.Process(target=_work, args=(function, arguments, rank, size, scratch, gpus))
            for rank in range(size)
        ]
        for process in processes:
            process.start()
        try:
            yield processes, Path(scratch)
        finally:
            for process in processes:
                process.kill()
                process.join()


def wait(processes, seconds=180):
    """Wait until all have succeeded, or one has not. Return the exit codes."""
    deadline = time.monotonic() + seconds
    while None in (codes := [process.exitcode for process in processes]) and not any(codes):
        assert time.monotonic() < deadline, "the ranks hang"
        time.sleep(0.01)
    return codes


def run(size, function, *arguments, gpus=False):
    """Each rank's result."""
    with started(size, function, *arguments, gpus=gpus) as (processes, scratch):
        assert wait(processes) == [0] * size
        return [pickle.loads((scratch / f"{rank}.result").read_bytes()) for rank in range(size)]
