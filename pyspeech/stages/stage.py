"""What all stages share: their command line, and running their work through a queue wrapper.

A stage's script runs twice over. `run.sh` starts it to decide what is left to do; it then submits
itself, with `--work METHOD`, for each piece of that.
"""

import argparse
import inspect
import logging
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from pyspeech import locks, progress, stamps
from pyspeech.configuration import read_yaml
from pyspeech.errors import UserError, run_program, some
from pyspeech.jobs.lifetime import die_with_parent
from pyspeech.jobs.submit import JOB, JobFailed, submit
from pyspeech.kaldi.tables import read_rows
from pyspeech.stages import messages
from pyspeech.stages.damage import changed_files
from pyspeech.stages.state import State
from pyspeech.stamps import Stamp
from pyspeech.tasks import find_system, make_config
from pyspeech.tasks.experiment import CONFIG_FILE, Experiment
from pyspeech.tasks.system import Job

log = logging.getLogger(__name__)


class OutOfDate(UserError):
    """An earlier stage's output cannot be built on."""


@dataclass(frozen=True)
class Resources:
    """Where and how wide to run."""

    cmd: str = "run.py"
    nj: int = 1
    nproc: int = 1
    ngpu: int = 0
    nodes: int = 1

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        for name, default in vars(Resources()).items():
            parser.add_argument(f"--{name}", type=type(default), default=default)

    @classmethod
    def given(cls, arguments: argparse.Namespace) -> "Resources":
        return cls(**{name: getattr(arguments, name) for name in vars(cls())})


def open_experiment(folder: Path) -> Experiment[Any]:
    path = folder / CONFIG_FILE
    if not path.exists():
        raise UserError(f"{path} is missing; run.sh writes it before the first stage")
    return Experiment(folder, make_config(read_yaml(path), path))


class Stage(ABC):
    number: ClassVar[int]
    name: ClassVar[str]
    single_threaded: ClassVar[bool] = True
    """Jobs that run side by side take a thread each, so no result depends on the core count."""

    def __init__(self, experiment: Experiment[Any], resources: Resources) -> None:
        self.experiment, self.config, self.resources = experiment, experiment.config, resources
        self.system = find_system(self.config.task)(experiment)

    @abstractmethod
    def run(self) -> None:
        """Do whatever is not finished."""

    def say(self, text: str) -> None:
        log.info("Stage %d (%s): %s", self.number, self.name, text)

    def out_of_date(self, what: object, fault: str = "is missing or out of date") -> NoReturn:
        """Tell a later stage that it cannot build on this one."""
        raise OutOfDate(
            f"{what} {fault}. Stage {self.number} ({self.name}) makes it: "
            f"run with --stage {self.number}"
        )

    def checked_stamp(self, folder: Path, inputs: Mapping[str, Any]) -> Stamp:
        """A folder's stamp. It must have these inputs, and its outputs must be whole."""
        stamp = Stamp.if_current(folder / stamps.FILE_NAME, inputs) or self.out_of_date(folder)
        if damaged := [name for name in changed_files(folder) if name in stamp.outputs]:
            self.out_of_date(folder, f"has damaged or changed files: {some(damaged)}")
        return stamp

    def whole_stamp(self, folder: Path, inputs: Mapping[str, Any]) -> Stamp | None:
        """The same for the stage itself, which makes the folder again if this is None."""
        try:
            return self.checked_stamp(folder, inputs)
        except OutOfDate:
            return None

    def limit_jobs(self, sets: Sequence[str]) -> None:
        """Ask for no more jobs than the largest of these sets has utterances."""
        tables = (self.experiment.features / name / "utt2spk" for name in sets)
        rows = (islice(read_rows(table), self.resources.nj) for table in tables if table.exists())
        most = max((sum(1 for _ in each) for each in rows), default=self.resources.nj)
        self.resources = replace(self.resources, nj=most)

    def own_code(self) -> dict[str, str]:
        """A fingerprint of each module of the user's own that the settings name."""
        named = re.findall(
            r'"(?:task|name)":"([\w.]+):\w+"', self.config.model_dump_json(exclude={"data"})
        )
        files = {module: inspect.getfile(sys.modules[module]) for module in named}
        return {module: stamps.digest_files([Path(file)]) for module, file in files.items()}

    def reading_shared_work(self) -> AbstractContextManager[None]:
        features = (self.experiment.features / name for name in self.experiment.sets)
        return locks.reading([*features, self.system.targets])

    @property
    def jobs(self) -> int:
        return self.resources.nj

    def command(self, work: Callable[[Job], object]) -> list[str]:
        """The script and arguments that call a method of this stage or of its system."""
        script = os.path.abspath(sys.argv[0])
        owner = "" if getattr(work, "__self__", None) is self else "system."
        return [script, f"--exp={self.experiment.folder}", "--work", owner + work.__name__]

    def submit(
        self,
        work: Callable[[Job], object],
        jobs: int = 1,
        arguments: Sequence[str] = (),
        meanwhile: Callable[[], None] = lambda: None,
        **queue: Any,
    ) -> None:
        """Call `work` in each of an array of jobs, and show what they report until they end."""
        command = [sys.executable, *self.command(work), *arguments]
        stem = f"{self.number}_{work.__name__}"
        if jobs > 1:
            command += ["--job", JOB, "--jobs", str(jobs)]
        logs = self.experiment.folder / "log"
        log_file = logs / (f"{stem}.{JOB}.log" if jobs > 1 else f"{stem}.log")
        inbox = messages.folder_of(self.experiment.folder)
        with messages.Follower(inbox, logs / f"{stem}.*") as follower:

            def poll() -> None:
                follower.poll()
                meanwhile()

            try:
                submit(
                    self.resources.cmd,
                    log_file,
                    command,
                    jobs=jobs if jobs > 1 else None,
                    on_poll=poll,
                    **queue,
                )
            except JobFailed:
                if follower.error:
                    raise UserError(follower.error) from None
                raise

    @classmethod
    def command_line(cls) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(description=f"Stage {cls.number}: {cls.name}.")
        parser.add_argument("--exp", type=Path, required=True)
        parser.add_argument("--work", help="do one piece of the stage's work, in this process")
        parser.add_argument("--job", type=int, default=1)
        parser.add_argument("--jobs", type=int, default=1)
        Resources.add_arguments(parser)
        return parser

    @classmethod
    def main(cls) -> NoReturn:
        """Run as a stage's script."""
        die_with_parent()
        arguments = cls.command_line().parse_args()
        sys.exit(run_program(lambda: cls._run_script(arguments)))

    @classmethod
    def _run_script(cls, arguments: argparse.Namespace) -> int | None:
        if arguments.work:
            _report_to_submitter(arguments.exp, arguments.job)
        stage = cls(open_experiment(arguments.exp), Resources.given(arguments))
        if not arguments.work:
            if cls.single_threaded:
                os.environ["OMP_NUM_THREADS"] = "1"
            with State(f"stage {cls.number} ({cls.name})").recorded(arguments.exp):
                stage.run()
            return None
        status: int | None = attrgetter(arguments.work)(stage)(Job(arguments.job, arguments.jobs))
        return status


def _report_to_submitter(experiment: Path, job: int) -> None:
    package = logging.getLogger("pyspeech")
    for handler in package.handlers:
        handler.setLevel(logging.INFO)
    package.addHandler(messages.Sender(messages.folder_of(experiment) / str(job)))
    if int(os.environ.get("RANK", 0)):
        package.setLevel(logging.WARNING)
    else:
        progress.log.setLevel(logging.DEBUG)
