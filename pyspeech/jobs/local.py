"""The back end of run.py: jobs on this machine, a few at a time."""

import os
import subprocess
import time
from collections import deque

from pyspeech.errors import UserError
from pyspeech.jobs.lifetime import Interrupts, ProcessGroup
from pyspeech.jobs.logs import Log, explain, failure_report
from pyspeech.jobs.request import Request

BASH = ("bash", "-o", "pipefail", "-c")


def run(request: Request, interrupts: Interrupts) -> None:
    """Run all tasks, whether or not some fail, until they end or are interrupted."""
    if request.count("nodes", 1) > 1:
        raise UserError("--nodes needs slurm.py")
    limit = concurrency(request)
    waiting = deque(request.tasks)
    running: dict[int, tuple[ProcessGroup, Log]] = {}
    failures = {}
    while running or (waiting and not interrupts):
        while waiting and len(running) < limit and not interrupts:
            task = waiting.popleft()
            log = Log(request, task)
            running[task] = ProcessGroup([*BASH, request.command(task)], log.stream), log
        time.sleep(0.05)
        for task, (group, log) in list(running.items()):
            if interrupts:
                group.terminate()
            if interrupts.urgent or not group.running():
                del running[task]
                status = group.close()
                log.close(status)
                if status:
                    failures[task] = explain(status)
    if failures and not interrupts:
        raise UserError("\n".join(failure_report(request, failures)))


def concurrency(request: Request) -> int:
    """Count the jobs that may run at once: as asked, or as many as have GPUs or cores."""
    if "max_jobs_run" in request.options:
        return request.count("max_jobs_run", 1)
    if gpus := request.count("gpu", 0, least=0):
        return max(1, _gpu_count() // gpus)
    return max(1, core_count() // request.threads)


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _gpu_count() -> int:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return len(visible.split(","))
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False).stdout
    except OSError:
        return 0
    return sum(line.startswith(b"GPU ") for line in listing.splitlines())
