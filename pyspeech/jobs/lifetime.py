"""Stopping processes gracefully, and keeping them from outliving their parent.

Run as a script, this file is the guard of a `ProcessGroup`, so it imports nothing of pyspeech.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

GRACE_SECONDS = 60.0
"""How long a job has between SIGTERM and SIGKILL."""

_CANCEL_SECONDS = 30.0
_ECHO_SECONDS = 0.5


def die_with_parent() -> None:
    """Have this process killed once its present parent is gone. Call it before slow imports."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, name="die_with_parent", daemon=True).start()


class Interrupts:
    """The requests to stop that a process has had."""

    def __init__(self) -> None:
        self._times: list[float] = []

    def __bool__(self) -> bool:
        return bool(self._times)

    def add(self, *_: object) -> None:
        """Note a request. This is a signal handler."""
        self._times.append(time.monotonic())

    @property
    def urgent(self) -> bool:
        """Whether the request was repeated, or its grace period is over."""
        if not self._times:
            return False
        first, last = self._times[0], self._times[-1]
        # One Ctrl-C can come twice at once: from the terminal, and passed on by a parent.
        return last - first > _ECHO_SECONDS or time.monotonic() - first > GRACE_SECONDS


@contextmanager
def catching_interrupts() -> Iterator[Interrupts]:
    """Record SIGINT, SIGTERM and, except under nohup, SIGHUP instead of dying of them."""
    interrupts = Interrupts()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    previous = {}
    if threading.current_thread() is threading.main_thread():
        previous = {number: signal.signal(number, interrupts.add) for number in numbers}
    try:
        yield interrupts
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class ProcessGroup:
    """A command whose processes all end when `close` is called or this process dies.

    A guard leads the group and reads a pipe from this process. The kernel closes that pipe
    however we die, and the guard then kills the group and its descendants. A command that
    `cleans_up` gets SIGTERM instead, and a little time: a wrapper has jobs to cancel.
    """

    def __init__(
        self,
        command: Sequence[str],
        output: IO[Any],
        *,
        environment: Mapping[str, str] | None = None,
        cleans_up: bool = False,
    ) -> None:
        # The guard inherits the mask, which keeps signals to its group from ever reaching it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__],
                bufsize=0,
                stdin=subprocess.PIPE,
                process_group=0,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                process_group=self._guard.pid,
            )
        except OSError:
            self._guard.communicate()
            raise
        self._terminated = False
        if cleans_up and self._guard.stdin:
            self._guard.stdin.write(b"%d" % self.process.pid)

    def terminate(self) -> None:
        """Send SIGTERM to the group, unless that has been done."""
        if not self._terminated:
            self._terminated = True
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGTERM)

    def running(self) -> bool:
        """Whether the command runs or, after `terminate`, anything that it started."""
        if self.process.poll() is None:
            return True
        return self._terminated and bool(_family(self._guard.pid))

    def close(self) -> int:
        """Kill what is left, and return the command's status as a shell would report it.

        A command that was told to stop has not done its work, so its status is never 0.
        """
        self._guard.communicate()
        self.process.kill()
        status = self.process.wait() or (-signal.SIGTERM if self._terminated else 0)
        return status if status >= 0 else 128 - status


def _processes() -> Iterator[tuple[int, int, int]]:
    """List the id, parent and group of every process but zombies."""
    if os.path.exists("/proc/self/stat"):
        rows = []
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
                rows.append([pid.encode(), *stat.read().rpartition(b")")[2].split()[:3]])
    else:
        table = subprocess.check_output(
            ["/bin/ps", "-A", "-opid=", "-ostat=", "-oppid=", "-opgid="]
        )
        rows = [line.split() for line in table.splitlines()]
    for row in rows:
        if len(row) == 4 and not row[1].startswith(b"Z"):
            yield int(row[0]), int(row[2]), int(row[3])


def _family(leader: int) -> set[int]:
    """Find the other members of a process group, their descendants, and the groups they lead."""
    table = list(_processes())
    found = {leader}
    while more := {pid for pid, parent, group in table if {parent, group} & found} - found:
        found |= more
    return found - {leader}


def _send(number: int, pids: set[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _guard() -> None:
    spared = {int(pid) for pid in sys.stdin.read().split()}
    try:
        family = _family(os.getpid())
        _send(signal.SIGTERM, family & spared)
        _send(signal.SIGKILL, family - spared)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while spared & _family(os.getpid()) and time.monotonic() < deadline:
            time.sleep(0.1)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _guard()
