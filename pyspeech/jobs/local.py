"""The back end of run.py: jobs on this machine, a few at a time."""

import os
import time
from collections import deque
from contextlib import ExitStack

from pyspeech.errors import UserError
from pyspeech.jobs import gpus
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
    running: dict[int, tuple[ProcessGroup, Log, ExitStack]] = {}
    failures = {}
    while running or (waiting and not interrupts):
        while waiting and len(running) < limit and not interrupts:
            task = waiting.popleft()
            log, claims = Log(request, task), ExitStack()
            running[task] = _start(request, task, log, claims), log, claims
        time.sleep(0.05)
        for task, (group, log, claims) in list(running.items()):
            if interrupts:
                group.terminate()
            if interrupts.urgent or not group.running():
                del running[task]
                status = group.close()
                claims.close()
                log.close(status)
                if status:
                    failures[task] = explain(status)
    if failures and not interrupts:
        raise UserError("\n".join(failure_report(request, failures)))


def concurrency(request: Request) -> int:
    """Count the jobs that may run at once: as asked, or as many as have GPUs or cores."""
    if "max_jobs_run" in request.options:
        return request.count("max_jobs_run", 1)
    if each := request.count("gpu", 0, least=0):
        return max(1, len(gpus.available()) // each)
    return max(1, core_count() // request.threads)


def core_count() -> int:
    """Count the cores that this process may use. A scheduler need not bind a job to its share."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    shares = (os.environ.get(name, "") for name in ("SLURM_CPUS_ON_NODE", "NSLOTS"))
    return max(1, min([cores, *(int(share) for share in shares if share.isdecimal())]))


def _start(request: Request, task: int, log: Log, claims: ExitStack) -> ProcessGroup:
    """Start a task. Without --gpu it sees the GPUs that the wrapper sees, as under run.pl."""
    environment = dict(os.environ)
    if "gpu" in request.options:
        count = request.count("gpu", 0, least=0)
        environment |= claims.enter_context(gpus.taking(count)) if count else gpus.HIDDEN
    return ProcessGroup([*BASH, request.command(task)], log.stream, environment=environment)
