"""What slurm.py and queue.py need from a scheduler."""

import os
import re
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pyspeech.errors import UserError
from pyspeech.jobs import config, gpus
from pyspeech.jobs.request import Request, seconds_from_environment


class SchedulerError(UserError):
    """One of a scheduler's programs failed."""


@dataclass(frozen=True)
class Ending:
    """The scheduler's report that a task has ended."""

    reason: str | None = None
    """A phrase that follows "The job", if the scheduler reports more than the exit status."""
    resumable: bool = False
    """Whether the task may be requeued, which a cancelled one may not."""
    needs_status: bool = True
    """Whether its status file could change the outcome, and so is worth waiting for."""


class Scheduler(ABC):
    """The scheduler's interface for one request. The constructor checks options and programs."""

    usual_config: ClassVar[Path]
    built_in_config: ClassVar[str]
    own_options: ClassVar[tuple[str, ...]] = ("config", "max_jobs_run")
    """Options that need no line in a config file."""
    programs: ClassVar[tuple[str, ...]]
    name_directive: ClassVar[str]
    """The line of a job script that sets the job's name."""
    task_variable: ClassVar[str]
    """The environment variable that numbers the tasks of an array."""

    def __init__(self, request: Request) -> None:
        site = config.load(request.options.get("config"), self.usual_config, self.built_in_config)
        self.site, self.request = site, request
        if request.options.get("gpu", "").isdecimal():  # A site may also take a type, as in a100:2.
            request.count("gpu", 0, least=0)
        self.options = {**site.defaults, **request.options}
        described = {
            name: _whole_size(value) if name == "mem" else value
            for name, value in self.options.items()
            if name not in self.own_options
        }
        self.command = [*site.submit_command(described), *request.flags]
        self.gpu_count = gpus.requested([f"--gpu={self.options.get('gpu', 0)}", *self.command])
        # By default, an NFS client trusts what it has cached of a folder for up to 60 s.
        self.status_seconds = seconds_from_environment("PYSPEECH_NFS_SECONDS", 90, least=0)
        self.job = ""
        for program in (self.command[0], *self.programs):
            if not shutil.which(program):
                raise UserError(
                    f"{program} is not on PATH: submit from one of the cluster's machines, "
                    "or use run.py to run on this one"
                )

    @abstractmethod
    def submit(self, script: Path, queue_log: Path) -> None:
        """Submit the script, and keep its id in `job`."""

    @abstractmethod
    def endings(self) -> dict[int, Ending]:
        """Ask which tasks have ended."""

    @abstractmethod
    def cancel(self) -> None:
        """Cancel whatever is left of the job."""

    @abstractmethod
    def node_sizes(self) -> list[int]:
        """Ask how many cores a GPU job could get on each kind of node."""

    def requeue(self, task: int) -> None:
        """Run a task again. Only a scheduler that reports resumable endings is asked to."""
        raise NotImplementedError


def call(command: Sequence[str]) -> str:
    """Run one of a scheduler's programs, and return its output."""
    # A job inherits this environment, but this machine's choice of GPUs means nothing on a node.
    environment = {name: value for name, value in os.environ.items() if name != gpus.VISIBLE}
    # Its own process group keeps Ctrl-C from killing a submission before we have the job's id.
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
        env=environment,
        process_group=0,
    )
    if result.returncode:
        said = os.fsdecode(result.stderr or result.stdout).strip()
        raise SchedulerError(
            f"{said or f'status {result.returncode}'}\nfrom: {shlex.join(command)}"
        )
    return result.stdout.decode("utf-8", "replace")


def job_id(output: str) -> str:
    """Find the id among what `sbatch --parsable` or `qsub -terse` printed."""
    if match := re.search(r"^(\d+)([.;]\S+)?$", output, re.MULTILINE):
        return match[1]
    raise SchedulerError(f"expected a job id from the submission, but got: {output.strip()}")


def _whole_size(size: str) -> str:
    """Restate a size such as 1.5G, which Slurm refuses, in the next smaller unit."""
    if match := re.fullmatch(r"(\d*\.\d+)([TGM])", size, re.IGNORECASE):
        smaller = {"T": "G", "G": "M", "M": "K"}[match[2].upper()]
        return f"{round(float(match[1]) * 1024)}{smaller}"
    return size
