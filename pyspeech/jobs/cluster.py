"""Submitting a request to a scheduler and waiting for it.

Schedulers report success for cancelled work, so only a task's own status file counts as success.
Those files are cheap to poll. The scheduler is polled about the other tasks, at growing intervals.
"""

import os
import re
import shlex
import shutil
import time
from contextlib import suppress
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.jobs import REQUEUE_STATUS, logs, node
from pyspeech.jobs.interpreter import python_command
from pyspeech.jobs.lifetime import Interrupts
from pyspeech.jobs.request import Request
from pyspeech.jobs.scheduler import Ending, Scheduler, SchedulerError
from pyspeech.storage import atomic

_LOOK_SECONDS = 0.2
_FIRST_QUERY_SECONDS = 1.0
_LAST_QUERY_SECONDS = 10.0
_OUTAGE_SECONDS = 600.0

_SCRIPT = """\
#!/bin/bash
{name_directive}
exec >>{queue_log} 2>&1
cd {folder} || exit 1
export PATH={path} {gpu_count}
if [ -f path.sh ]; then . ./path.sh; fi
exec {program} {task} {arguments}
"""


def run(scheduler: Scheduler, interrupts: Interrupts) -> None:
    """Run all tasks, whether or not some fail, and leave none behind in the queue."""
    request = scheduler.request
    script = script_path(request)
    queue_log = script.with_suffix(".log")
    statuses = script.with_suffix(f".{os.urandom(4).hex()}")
    for old in (queue_log, *map(request.log, request.tasks)):
        old.parent.mkdir(parents=True, exist_ok=True)
        old.unlink(missing_ok=True)
    statuses.mkdir()
    succeeded = False
    try:
        atomic.write_text(script, _script(scheduler, queue_log, statuses))
        scheduler.submit(script, queue_log)
        failures = _Watch(scheduler, statuses).wait(interrupts)
        succeeded = not (failures or interrupts)
    finally:
        if scheduler.job and not succeeded:
            _cancel(scheduler, interrupts)
        shutil.rmtree(statuses, ignore_errors=True)
    if failures and not interrupts:
        raise UserError("\n".join(logs.failure_report(request, failures) + logs.excerpt(queue_log)))


def script_path(request: Request) -> Path:
    """Place the job script as Kaldi does: that of exp/log/x.JOB.log is exp/q/x.sh."""
    pattern = request.log_pattern
    log = Path(re.sub(rf"\.?{request.variable}", "", pattern) if request.variable else pattern)
    if not pattern.startswith("/"):
        log = log.relative_to(log.anchor)
    folder = log.parent.parent if log.parent.name.lower() == "log" else log.parent
    return folder / "q" / f"{log.stem.strip('.') or 'job'}.sh"


def _script(scheduler: Scheduler, queue_log: Path, statuses: Path) -> str:
    request = scheduler.request
    name = re.sub(r"[^\w.-]", "_", queue_log.stem, flags=re.ASCII)
    return _SCRIPT.format(
        # Grid Engine refuses a name that begins with a digit.
        name_directive=scheduler.name_directive.format(name if name[0].isalpha() else f"j{name}"),
        queue_log=shlex.quote(str(queue_log.absolute())),
        folder=shlex.quote(os.getcwd()),
        # Grid Engine starts a login shell, whose profile resets PATH.
        path=shlex.quote(os.environ.get("PATH", os.defpath)),
        gpu_count=f"{node.GPU_COUNT_VARIABLE}={scheduler.gpu_count}",
        program=shlex.join([*python_command(node.__name__), "task", str(statuses.absolute())]),
        task=f'"${scheduler.task_variable}"' if request.variable else request.tasks[0],
        arguments=shlex.join(request.arguments),
    )


def _cancel(scheduler: Scheduler, interrupts: Interrupts) -> None:
    """Cancel the job and, on an interrupt, give it time to save its work."""
    with suppress(SchedulerError):  # qdel fails when nothing is left
        scheduler.cancel()
    while interrupts and not interrupts.urgent:
        if len(scheduler.endings()) == len(scheduler.request.tasks):
            return
        time.sleep(_FIRST_QUERY_SECONDS)


class _Watch:
    """Follows a job's tasks until each has succeeded or failed."""

    def __init__(self, scheduler: Scheduler, statuses: Path) -> None:
        self._scheduler = scheduler
        self._statuses = statuses
        self._open = set(scheduler.request.tasks)
        self._failures: dict[int, str] = {}
        self._ended_at: dict[int, float] = {}
        self._answered_at = time.monotonic()

    def wait(self, interrupts: Interrupts) -> dict[int, str]:
        """Return the reason for each task that failed."""
        asked_at, interval = time.monotonic(), _FIRST_QUERY_SECONDS
        unsuccessful: set[int] = set()
        while self._open and not interrupts:
            time.sleep(_LOOK_SECONDS)
            statuses = self._read()
            if statuses.keys() - unsuccessful or self._ended_at.keys() & self._open:
                interval = _FIRST_QUERY_SECONDS
            unsuccessful = set(statuses)
            if self._open and time.monotonic() - asked_at >= interval:
                self._ask()
                asked_at, interval = time.monotonic(), min(1.5 * interval, _LAST_QUERY_SECONDS)
        return self._failures

    def _read(self) -> dict[int, int]:
        """Close the tasks that succeeded, and return the other statuses so far."""
        statuses = node.read_statuses(self._statuses, self._open)
        self._open -= {task for task, status in statuses.items() if status == 0}
        return {task: status for task, status in statuses.items() if status}

    def _ask(self) -> None:
        """Record the outcome of tasks that the scheduler has ended. It may rerun the others."""
        try:
            endings = self._scheduler.endings()
        except SchedulerError:
            if time.monotonic() - self._answered_at > _OUTAGE_SECONDS:
                raise
            return
        now = self._answered_at = time.monotonic()
        self._ended_at = {task: self._ended_at.get(task, now) for task in endings}
        if self._open & endings.keys():
            node.refresh(self._statuses)
        statuses = self._read()
        for task in sorted(self._open & endings.keys()):
            overdue = now - self._ended_at[task] >= self._scheduler.status_seconds
            if task in statuses or overdue or not endings[task].needs_status:
                self._settle(task, statuses.get(task), endings[task])

    def _settle(self, task: int, status: int | None, ending: Ending) -> None:
        if status == REQUEUE_STATUS and ending.resumable:
            (self._statuses / str(task)).unlink()
            self._scheduler.requeue(task)
            return
        self._open.remove(task)
        if ending.reason:
            self._failures[task] = ending.reason
        elif status is None:
            self._failures[task] = "left no status: it was deleted, was killed or could not start"
        else:
            self._failures[task] = logs.explain(status)
