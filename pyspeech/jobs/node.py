"""What runs on a cluster's nodes: a task's command, its log and its status file.

A task on several nodes starts this module again on each, through srun. Signals go to those by
way of files, because srun would send SIGUSR1 to every descendant of the command.
"""

import math
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from pyspeech.errors import UserError, describe
from pyspeech.jobs import REQUEUE_STATUS, gpus
from pyspeech.jobs.interpreter import python_command
from pyspeech.jobs.lifetime import ProcessGroup
from pyspeech.jobs.local import BASH
from pyspeech.jobs.logs import Log, explain
from pyspeech.jobs.request import Request, parse
from pyspeech.jobs.scheduler import call
from pyspeech.storage import atomic

GPU_COUNT_VARIABLE = "PYSPEECH_JOB_GPUS"
"""How many GPUs the job asked for on each node, by options, flags or the config file."""

_POLL_SECONDS = 0.1
_STRAGGLER_SECONDS = 20.0
"""How long srun has to end the other nodes after one has failed."""


def main(role: str, folder: str, task: str, *arguments: str) -> int:
    """Run a whole task, or one node's part of it, for a wrapper that had these arguments."""
    signals: set[str] = set()
    for number in (signal.SIGTERM, signal.SIGUSR1):
        signal.signal(number, lambda number, _: signals.add(signal.Signals(number).name))
    run = _run_task if role == "task" else _run_part
    try:
        # Grid Engine gives meanings of its own to 99 and 100, so the status stays in its file.
        return 0 if run(parse(arguments), int(task), Path(folder), signals) else 1
    except (UserError, OSError) as error:
        print(describe(error), file=sys.stderr)
        return 1


def read_statuses(folder: Path, numbers: Iterable[int]) -> dict[int, int]:
    """Read the status files that exist so far."""
    statuses = {}
    for name in _names_in(folder).intersection(map(str, numbers)):
        with suppress(OSError, ValueError):  # NFS may show a name before it can give the content.
            statuses[int(name)] = int((folder / name).read_text())
    return statuses


def refresh(folder: Path) -> None:
    """Change a folder, which makes an NFS client drop what it has cached of it."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder, prefix=".refresh-"):
        pass


def _names_in(folder: Path) -> set[str]:
    """List a folder, which is fresher on NFS than asking for a name. A fault there may pass."""
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def _run_task(request: Request, task: int, folder: Path, signals: set[str]) -> bool:
    status_file = folder / str(task)
    status_file.unlink(missing_ok=True)
    log = Log(request, task, append=True)
    if request.count("nodes", 1) > 1:
        # A new name for each attempt, so that no node has an earlier one's files in its cache.
        attempt = folder / f"{task}.{os.urandom(4).hex()}"
        status = _run_on_nodes(request, task, attempt, log, signals)
    else:
        status = _run_command(request.command(task), log.stream, {}, lambda: signals)
    log.close(status, scheduled=True)
    atomic.write_text(status_file, f"{status}\n")
    return status == 0


def _run_command(
    command: str,
    output: IO[Any],
    variables: Mapping[str, str],
    signals: Callable[[], set[str]],
) -> int:
    """Run a line of bash on the job's GPUs."""
    environment = {**os.environ, **variables}
    environment.pop(gpus.VISIBLE, None)
    with gpus.taking(int(os.environ.get(GPU_COUNT_VARIABLE, 0))) as chosen:
        group = ProcessGroup([*BASH, command], output, environment={**environment, **chosen})
        return _forward_signals(group, signals)


def _forward_signals(group: ProcessGroup, signals: Callable[[], set[str]]) -> int:
    """Wait for a command's status. The scheduler kills it after the grace period."""
    warned = False
    while group.running():
        if "SIGTERM" in (received := signals()):
            group.terminate()
        elif "SIGUSR1" in received and not warned:
            group.process.send_signal(signal.SIGUSR1)
            warned = True
        time.sleep(_POLL_SECONDS)
    if "SIGTERM" in signals():  # the scheduler signals the command too, which may be quick to end
        group.terminate()
    return group.close()


def _run_on_nodes(request: Request, task: int, folder: Path, log: Log, signals: set[str]) -> int:
    nodes = request.count("nodes", 1)
    folder.mkdir()
    # Below the ports that Linux hands out at random, and different for jobs that share a node.
    port = 20000 + int(os.environ["SLURM_JOB_ID"]) % 10000
    environment = {
        **os.environ,
        "PYSPEECH_NODES": str(nodes),
        "MASTER_ADDR": _first_node_address(),
        "MASTER_PORT": str(port),
    }
    srun = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--kill-on-bad-exit", "--export=ALL"]
    if threads := os.environ.get("SLURM_CPUS_PER_TASK"):  # srun inherits it only before 22.05
        srun.append(f"--cpus-per-task={threads}")
    part = [*python_command(__name__), "part", str(folder), str(task), *request.arguments]
    group = ProcessGroup([*srun, *part], log.stream, environment=environment)
    deadline = math.inf  # srun itself would wait for a lost node until Slurm marks it as down.
    while group.running() and time.monotonic() < deadline:
        for name in signals.copy():
            (folder / name).touch()
        if not signals and set(read_statuses(folder, range(nodes)).values()) - {0, REQUEUE_STATUS}:
            deadline = min(deadline, time.monotonic() + _STRAGGLER_SECONDS)
        time.sleep(_POLL_SECONDS)
    srun_status = group.close()

    refresh(folder)
    statuses = read_statuses(folder, range(nodes))
    for rank, status in sorted(statuses.items()):
        if status not in (0, REQUEUE_STATUS):
            log.note(f"Node {rank} {explain(status)}")
            return status
    if REQUEUE_STATUS in statuses.values() and (srun_status == 0 or "SIGTERM" in signals):
        return REQUEUE_STATUS
    return srun_status


def _run_part(request: Request, task: int, folder: Path, signals: set[str]) -> bool:
    rank = os.environ["SLURM_NODEID"]
    variables = {"PYSPEECH_NODE_RANK": rank}
    status = _run_command(
        request.command(task), sys.stdout, variables, lambda: signals | _names_in(folder)
    )
    # A node that srun stopped because another failed is not the cause of the failure.
    if status == REQUEUE_STATUS or "SIGTERM" not in signals:
        atomic.write_text(folder / rank, f"{status}\n")
    # Asking for a requeue is no failure: srun would kill the nodes that are still saving.
    return status in (0, REQUEUE_STATUS)


def _first_node_address() -> str:
    """Find where the node of rank 0 listens. Slurm's name for it need not be known to DNS."""
    name = call(["scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]]).split()[0]
    address = re.search(r"NodeAddr=(\S+)", call(["scontrol", "show", "node", name]))
    return address[1] if address else name
