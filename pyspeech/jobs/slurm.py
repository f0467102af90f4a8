"""The back end of slurm.py."""

import math
import operator
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.jobs.request import Request
from pyspeech.jobs.scheduler import Ending, Scheduler, SchedulerError, call, job_id

_ENDINGS = {
    "COMPLETED": Ending(),
    "FAILED": Ending(resumable=True),
    "TIMEOUT": Ending("reached its time limit", resumable=True),
    "PREEMPTED": Ending("was pre-empted", resumable=True),
    "CANCELLED": Ending("was cancelled", needs_status=False),
    "OUT_OF_MEMORY": Ending("was killed for using too much memory", needs_status=False),
    "NODE_FAIL": Ending("lost its node", needs_status=False),
    "BOOT_FAIL": Ending("could not boot its node", needs_status=False),
    "DEADLINE": Ending("missed its deadline", needs_status=False),
}
_HOPELESS_REASONS = (
    "BadConstraints",
    "DependencyNeverSatisfied",
    "PartitionTimeLimit",
)
_LAUNCH_FAILED = "launch failed requeued held"
_MAX_RELEASES = 3


class Slurm(Scheduler):
    usual_config = Path("conf/slurm.conf")
    built_in_config = """
        command sbatch --export=ALL --nodes=1 --ntasks-per-node=1
        option time=* --time=$0
        option mem=* --mem-per-cpu=$0
        option mem=0
        option num_threads=* --cpus-per-task=$0
        option gpu=* --gres=gpu:$0
        option gpu=0
    """
    own_options = (*Scheduler.own_options, "nodes", "requeue", "warn_seconds")
    programs = ("squeue", "scancel")
    name_directive = "#SBATCH --job-name={}"
    task_variable = "SLURM_ARRAY_TASK_ID"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if request.variable:
            limit = f"%{self.options['max_jobs_run']}" if "max_jobs_run" in self.options else ""
            self.command.append(f"--array={request.tasks[0]}-{request.tasks[-1]}{limit}")
        if (nodes := request.count("nodes", 1)) > 1:
            self.command += [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
        requeue = request.options.get("requeue", "false")
        if requeue not in ("true", "false"):
            raise UserError(f"--requeue takes true or false, not '{requeue}'")
        self._requeues = requeue == "true"
        self._releases: Counter[int] = Counter()
        if self._requeues:
            warning = request.count("warn_seconds", 120, least=0)
            if limit_seconds := time_limit(self.command):
                # Slurm may signal a minute early, and a short job must get some work done first.
                warning = min(warning, limit_seconds // 4)
            self.command += ["--requeue", f"--signal=B:USR1@{warning}"]

    def submit(self, script: Path, queue_log: Path) -> None:
        output = str(queue_log.absolute()).replace("%", "%%")
        flags = ["--parsable", "--open-mode=append", f"--output={output}", f"--error={output}"]
        self.job = job_id(call([*self.command, *flags, str(script.absolute())]))

    def endings(self) -> dict[int, Ending]:
        try:
            table = call(["squeue", "-hr", "--states=all", f"--jobs={self.job}", "-o", "%K %T %r"])
        except SchedulerError as error:
            if "Invalid job id" not in str(error):
                raise
            table = ""
        endings = dict.fromkeys(self.request.tasks, Ending())
        for row in table.splitlines():
            index, state, reason = row.split(" ", 2)
            task = int(index) if index.isdecimal() else self.request.tasks[0]
            if state in _ENDINGS:
                ending = _ENDINGS[state]
                if ending.resumable and not self._requeues:
                    ending = replace(ending, resumable=False, needs_status=not ending.reason)
                endings[task] = ending
            elif state == "PENDING" and not self._may_yet_start(task, reason):
                endings[task] = Ending(f"cannot start ({reason})", needs_status=False)
            else:
                endings.pop(task, None)
        return endings

    def cancel(self) -> None:
        call(["scancel", self.job])

    def node_sizes(self) -> list[int]:
        table = call(["sinfo", "--noheader", "--exact", "-o", "%c %G"])
        return [int(cores) for cores in re.findall(r"^(\d+) .*gpu", table, re.MULTILINE)]

    def requeue(self, task: int) -> None:
        call(["scontrol", "requeue", self._id_of(task)])

    def _id_of(self, task: int) -> str:
        return f"{self.job}_{task}" if self.request.variable else self.job

    def _may_yet_start(self, task: int, reason: str) -> bool:
        if reason == "PartitionNodeLimit":  # Slurm says this also while nodes are drained or down.
            return self._fits_a_partition
        if reason == _LAUNCH_FAILED:
            return self._release(task)
        return reason not in _HOPELESS_REASONS

    def _release(self, task: int) -> bool:
        """Let a task try another node: Slurm holds it, and drains the one that failed it."""
        self._releases[task] += 1
        if self._releases[task] <= _MAX_RELEASES:
            with suppress(SchedulerError, OSError):
                call(["scontrol", "release", self._id_of(task)])
                return True
        return False

    @cached_property
    def _fits_a_partition(self) -> bool:
        """Whether the job could run if all nodes were up. If Slurm does not say, it could."""
        try:
            names = call(["squeue", "-h", f"--jobs={self.job}", "-o", "%P"]).replace(",", " ")
            shown = [call(["scontrol", "show", "partition", name]) for name in set(names.split())]
        except (SchedulerError, OSError):
            return True
        nodes = self.request.count("nodes", 1)
        return not shown or any(_allows(partition, nodes) for partition in shown)


def _allows(partition: str, nodes: int) -> bool:
    """Whether a partition, as scontrol shows it, takes jobs of that many nodes."""
    limits = re.findall(r"\b(Min|Max|Total)Nodes=(\d+)", partition)
    return all(nodes >= int(n) if kind == "Min" else nodes <= int(n) for kind, n in limits)


def time_limit(command: Sequence[str]) -> int | None:
    """Find the seconds that an sbatch command allows, which Slurm rounds up to minutes."""
    limits = re.findall(r" (?:--time[= ]|-t ?)(\S+)", " ".join(command))
    limit = limits[-1] if limits else os.environ.get("SBATCH_TIMELIMIT", "")
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", limit)
    if not match:
        return None
    fields = [int(field) for field in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(map(operator.mul, fields, units))
    return math.ceil(seconds / 60) * 60 or None
