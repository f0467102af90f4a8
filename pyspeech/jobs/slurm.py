"""The back end of slurm.py."""

import math
import operator
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.jobs.request import Request
from pyspeech.jobs.scheduler import Ending, Scheduler, SchedulerError, call, job_id

_ENDINGS = {
    "COMPLETED": Ending(status_delay=60.0),
    "FAILED": Ending(resumable=True),
    "TIMEOUT": Ending("reached its time limit", resumable=True),
    "PREEMPTED": Ending("was pre-empted", resumable=True),
    "CANCELLED": Ending("was cancelled"),
    "OUT_OF_MEMORY": Ending("was killed for using too much memory"),
    "NODE_FAIL": Ending("lost its node"),
    "BOOT_FAIL": Ending("could not boot its node"),
    "DEADLINE": Ending("missed its deadline"),
}
_HOPELESS_REASONS = (
    "BadConstraints",
    "DependencyNeverSatisfied",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "launch failed requeued held",
)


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
                endings[task] = ending if self._requeues else replace(ending, resumable=False)
            elif state == "PENDING" and reason in _HOPELESS_REASONS:
                endings[task] = Ending(f"cannot start ({reason})", status_delay=0.0)
            else:
                endings.pop(task, None)
        return endings

    def cancel(self) -> None:
        call(["scancel", self.job])

    def requeue(self, task: int) -> None:
        call(["scontrol", "requeue", f"{self.job}_{task}" if self.request.variable else self.job])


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
