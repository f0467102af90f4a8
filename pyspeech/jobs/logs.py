"""Job logs in Kaldi's layout, and the report of a failure."""

import os
import re
import socket
import time
from collections.abc import Mapping
from pathlib import Path

from pyspeech.jobs.request import Request

_TAIL_LINES = 20
_TAIL_BYTES = 16384
_SUCCESS = re.compile(r"^# (Ended \(code 0\) .*|Finished at .* with status 0)\Z", re.MULTILINE)


class Log:
    """The open log of one task, from its first line to its last."""

    def __init__(self, request: Request, task: int, *, append: bool = False) -> None:
        self._threads = request.threads
        self._start = time.monotonic()
        path = request.log(task)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not append:
            path.write_bytes(b"")
        self.stream = path.open("a+b", buffering=0)
        self.note(request.command(task))
        self.note(f"Started at {_date()}\nRunning on {socket.gethostname()}\n")

    def note(self, text: str) -> None:
        """Add comment lines, ending first any line that the command left open."""
        descriptor = self.stream.fileno()
        size = os.fstat(descriptor).st_size
        gap = "\n" if size and os.pread(descriptor, 1, size - 1) != b"\n" else ""
        lines = "".join(f"# {line}\n" if line else "#\n" for line in text.split("\n"))
        self.stream.write(os.fsencode(gap + lines))

    def close(self, status: int, *, scheduled: bool = False) -> None:
        """End as run.pl does or, for a `scheduled` job, as queue.pl and slurm.pl do."""
        seconds = round(time.monotonic() - self._start)
        with self.stream:
            self.note(f"Accounting: time={seconds} threads={self._threads}")
            if scheduled:
                self.note(f"Finished at {_date()} with status {status}")
            else:
                self.note(f"Ended (code {status}) at {_date()}, elapsed time {seconds} seconds")


def shows_success(log: Path) -> bool:
    """Whether a log, ours or Kaldi's, ends with status 0."""
    return bool(_SUCCESS.search("\n".join(_tail(log))))


def excerpt(log: Path) -> list[str]:
    """Give the last lines of a log under a heading, or none if it is empty or missing."""
    lines = _tail(log)
    return [f"The end of {log}:", *(f"  {line}" for line in lines)] if lines else []


def failure_report(request: Request, failures: Mapping[int, str]) -> list[str]:
    """Say how many tasks failed, and why the first did. `failures` has a reason for each."""
    first = min(failures)
    if len(request.tasks) == 1:
        lines = [f"job failed, log is in {request.log(first)}", f"The job {failures[first]}."]
    else:
        lines = [
            f"{len(failures)} / {len(request.tasks)} failed, log is in {request.log('*')}",
            f"Job {first} {failures[first]}.",
        ]
    return lines + excerpt(request.log(first))


def explain(status: int) -> str:
    """Describe an exit status, as a phrase that follows "The job"."""
    if status == 137:
        return "was killed (status 137), perhaps for using too much memory"
    return f"ended with status {status}"


def _tail(log: Path) -> list[str]:
    try:
        with log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - _TAIL_BYTES))
            return stream.read().decode("utf-8", "replace").splitlines()[-_TAIL_LINES:]
    except OSError:
        return []


def _date() -> str:
    return time.strftime("%a %b %e %H:%M:%S %Z %Y")
