"""Starting the worker processes of one node, and ending them together. No torch is loaded."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyspeech.engine.checkpoint_triggers import STOP_VARIABLE, StopRequest
from pyspeech.errors import UserError
from pyspeech.jobs.local import core_count
from pyspeech.storage import locks

STORE_VARIABLE = "PYSPEECH_STORE"
SCRATCH_VARIABLE = "PYSPEECH_SCRATCH"
"""A folder that the launcher removes, however the workers end."""

# By default, glibc returns each step's large tensors to the system, so that the next step takes
# page faults.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class WorkerKilled(UserError):
    """A training process was ended by a signal, so its log does not say why."""


class WorkerFailed(SystemExit):
    """A training process exited with an error, which it reported or left at the end of the log."""


def launch(script: Sequence[str], processes: int) -> bool:
    """Run a Python script and its arguments as workers. False if a signal paused them.

    A queue wrapper that spreads a job over several nodes says so in the environment.
    """
    with tempfile.TemporaryDirectory(prefix="pyspeech-", dir=locks.temporary_folder()) as scratch:
        stop = StopRequest.listen(Path(scratch, "stop"))
        environment = {
            "OMP_NUM_THREADS": str(max(1, core_count() // processes)),
            **_KEEP_MEMORY,
            **os.environ,
            STOP_VARIABLE: str(stop.file),
            SCRATCH_VARIABLE: scratch,
        }
        workers = [
            subprocess.Popen(
                [sys.executable, *script],
                env={**environment, **_environment_of(rank, processes, scratch)},
            )
            for rank in range(processes)
        ]
        try:
            _wait_for(workers)
        except (WorkerKilled, WorkerFailed):
            # A scheduler signals every process of a job, even one that has no signal handler yet.
            if not stop.is_made():
                raise
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
        return not stop.is_made()


def environment_on_one_machine(rank: int, processes: int, scratch: str) -> Mapping[str, str]:
    """Rendezvous through a file and use loopback, since a TCP store listens on every address."""
    loopback = "lo" if sys.platform == "linux" else "lo0"
    return {
        **_place(rank, processes),
        STORE_VARIABLE: Path(scratch, "store").as_uri(),
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


def _environment_of(local_rank: int, processes: int, scratch: str) -> Mapping[str, str]:
    nodes = int(os.environ.get("PYSPEECH_NODES", 1))
    if nodes == 1:
        return environment_on_one_machine(local_rank, processes, scratch)
    return _place(local_rank, processes, int(os.environ["PYSPEECH_NODE_RANK"]), nodes)


def _place(local_rank: int, processes: int, node: int = 0, nodes: int = 1) -> Mapping[str, str]:
    """The variables that torchrun would set."""
    return {
        "RANK": str(node * processes + local_rank),
        "LOCAL_RANK": str(local_rank),
        "WORLD_SIZE": str(nodes * processes),
        "LOCAL_WORLD_SIZE": str(processes),
    }


def _wait_for(workers: Sequence[subprocess.Popen[bytes]]) -> None:
    """Wait until all have succeeded or one has failed: the rest would wait for it for ever."""
    while True:
        statuses = [worker.poll() for worker in workers]
        # Negative statuses first: a killed worker is the cause of the others' errors.
        failures = sorted((status, rank) for rank, status in enumerate(statuses) if status)
        if failures:
            status, rank = failures[0]
            if status > 0:
                raise WorkerFailed(f"training process {rank} failed")
            name = signal.Signals(-status).name
            raise WorkerKilled(f"training process {rank} was killed by {name}; run again to resume")
        if None not in statuses:
            return
        time.sleep(0.05)
