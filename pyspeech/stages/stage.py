"""What all stages share: opening the experiment, their stamps, and submitting jobs.

`run.sh` runs a stage's script once. The script submits some of its functions through the queue
wrapper, and each job imports the script and calls one of them.
"""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, NoReturn, Self, TypeVar

from pyspeech.errors import UserError, as_program, some
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import find_system, open_experiment
from pyspeech.experiment.state import State
from pyspeech.experiment.system import Job
from pyspeech.jobs import gpus
from pyspeech.jobs.lifetime import die_with_parent
from pyspeech.jobs.submit import JOB, JobFailed, submit
from pyspeech.stages import messages, scripts
from pyspeech.stages.damage import changed_files
from pyspeech.stages.options import Resources, stage_parser
from pyspeech.stages.own_work import overrides_for_own_work
from pyspeech.storage import locks, stamps
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

S = TypeVar("S", bound="Stage")

Work = Callable[[Any, Job], object] | Callable[[Job], object]
"""A function of the script, which also takes the stage; or a method of the stage or its system."""


class OutOfDate(UserError):
    """An earlier stage's output cannot be built on."""


class Stage:
    number: ClassVar[int]
    single_threaded: ClassVar[bool] = True
    """Jobs that run side by side take a thread each, so no result depends on the core count."""

    def __init__(
        self, experiment: Experiment[Any], resources: Resources, overrides: Sequence[str] = ()
    ) -> None:
        """`overrides` lead from the stored settings to the experiment's, for jobs to repeat."""
        self.experiment, self.config, self.resources = experiment, experiment.config, resources
        self.system = find_system(self.config.task)(experiment)
        self._overrides = overrides
        self._script: Path | None = None
        self._caller: str | None = None

    # Running as a script

    @classmethod
    @contextmanager
    def open(cls) -> Iterator[Self]:
        """Open the experiment on the command line. An error in the block ends the program.

        Given `--work`, as in a launch by torchrun, it calls that function instead and exits.
        """
        die_with_parent()
        script, arguments = sys.modules["__main__"], cls.command_line().parse_args()
        if arguments.work:
            cls.run_job(script)
        if cls.single_threaded:
            os.environ["OMP_NUM_THREADS"] = "1"
        with as_program():
            stage = cls._for_script(arguments, script)
            with State(cls.stage_title()).recorded(arguments.exp):
                stage.adopt_own_work()
                yield stage

    @classmethod
    def run_job(cls, script: ModuleType) -> NoReturn:
        """Call the function that the command line names, and exit."""
        arguments = cls.command_line().parse_args()
        with as_program():
            messages.report_to_submitter(arguments.exp, arguments.job)
            work = cls._for_script(arguments, script).find_work(arguments.work, script)
            with _on_device(arguments.device):
                status = work(Job(arguments.job, arguments.jobs, arguments.device))
        sys.exit(status if isinstance(status, int) else 0)

    @classmethod
    def command_line(cls) -> argparse.ArgumentParser:
        parser = stage_parser(f"{cls.stage_title().capitalize()}.")
        parser.add_argument("--device", default="cpu", help="where a job runs its network")
        return parser

    @classmethod
    def of(
        cls, stored: Experiment[Any], resources: Resources, overrides: Sequence[str] = ()
    ) -> Self:
        """The stage of an experiment, set to read what the user's own earlier scripts made."""
        overrides = list(dict.fromkeys([*overrides, *overrides_for_own_work(stored, cls.number)]))
        experiment = open_experiment(stored.folder, stored.data, overrides) if overrides else stored
        return cls(experiment, resources, overrides)

    @classmethod
    def _for_script(cls, arguments: argparse.Namespace, script: ModuleType) -> Self:
        stored = open_experiment(arguments.exp, arguments.data)
        stage = cls.of(stored, Resources.given(arguments), arguments.set)
        stage._script = Path(sys.argv[0]).absolute()
        stage._caller = getattr(script, scripts.CALLER, None)
        return stage

    def earlier(self, kind: type[S]) -> S:
        """Another stage of the same experiment, which would run its shipped script."""
        return kind(self.experiment, self.resources, self._overrides)

    def adopt_own_work(self) -> None:
        """Check and stamp what the user's own scripts made in earlier stages."""

    def run_shipped_script(self) -> None:
        scripts.import_script(scripts.shipped_script(self.number)).main(self)

    # Messages

    @classmethod
    def stage_title(cls) -> str:
        return f"stage {cls.number} ({scripts.NAMES[cls.number]})"

    def say(self, text: str) -> None:
        log.info("%s: %s", self.stage_title().capitalize(), text)

    def out_of_date(self, what: object, fault: str = "is missing or out of date") -> NoReturn:
        """Tell a later stage that it cannot build on this one."""
        own, title = scripts.local_script(self.number), self.stage_title().capitalize()
        raise OutOfDate(
            f"{what} {fault}. {title} makes it: run with --stage {self.number}"
            + (f". This recipe's script for that stage is {own}" if own else "")
        )

    # Stamps

    def write_stamp(
        self, path: Path, inputs: Mapping[str, Any], outputs: list[str], **facts: Any
    ) -> None:
        script = scripts.script_fingerprint(self.number)
        Stamp(inputs, {**facts, "script": script}, outputs).write(path)

    def has_new_script(self, stamp: Stamp) -> bool:
        script = scripts.script_fingerprint(self.number)
        if "script" in stamp.facts:
            return bool(stamp.facts["script"] != script)
        # Release 0.1 did not record the script, and had none that showed a stage's work.
        return any(scripts.is_edited(Path(path), self.number) for path in script or ())

    def current_stamp(self, path: Path, inputs: Mapping[str, Any]) -> Stamp | None:
        """The stamp at `path`, if today's script made it from these inputs."""
        stamp = Stamp.if_current(path, inputs)
        return None if stamp is None or self.has_new_script(stamp) else stamp

    def checked_stamp(self, folder: Path, inputs: Mapping[str, Any]) -> Stamp:
        """A folder's stamp. It must be current, and its outputs must be whole."""
        stamp = self.current_stamp(folder / stamps.FILE_NAME, inputs) or self.out_of_date(folder)
        if damaged := [name for name in changed_files(folder) if name in stamp.outputs]:
            self.out_of_date(folder, f"has damaged or changed files: {some(damaged)}")
        return stamp

    def whole_stamp(self, folder: Path, inputs: Mapping[str, Any]) -> Stamp | None:
        """The same for the stage itself, which makes the folder again if this is None."""
        try:
            return self.checked_stamp(folder, inputs)
        except OutOfDate:
            return None

    def reading_shared_work(self) -> AbstractContextManager[None]:
        features = (self.experiment.features / name for name in self.experiment.sets)
        return locks.reading([*features, self.system.targets])

    # Jobs

    @property
    def jobs(self) -> int:
        """The number of jobs that the user wants in an array."""
        return self.resources.nj

    def limit_jobs(self, sets: Sequence[str]) -> None:
        """Ask for no more jobs than the largest of these sets has utterances."""
        if self.config.reads_audio:
            self.resources = replace(self.resources, nj=self.system.count_jobs(self, sets))

    def name_work(self, work: Work) -> str:
        """The name by which a job finds a function."""
        if (owner := getattr(work, "__self__", None)) is not None:
            return f"{'stage' if owner is self else 'system'}.{work.__name__}"
        if getattr(work, "__qualname__", "<").count("<"):
            raise UserError(
                f"no job could find {work}; submit a function at the script's top level"
            )
        return work.__name__

    def find_work(self, name: str, script: ModuleType) -> Callable[[Job], object]:
        if "." in name:
            method: Callable[[Job], object] = attrgetter(name.removeprefix("stage."))(self)
            return method
        if not callable(function := getattr(script, name, None)):
            raise UserError(f"{script.__file__} has no function {name} outside its `__main__` part")
        return partial(function, self)

    def command(self, work: str) -> list[str]:
        """Python's arguments for a process that calls the function of this name."""
        script = self._script or scripts.shipped_script(self.number)
        kind = f"{type(self).__module__}:{type(self).__name__}"
        if type(self).__module__ == scripts.module_name(script):
            kind = f"__main__:{type(self).__name__}"
        program = (
            [self._caller] if self._caller else ["-m", "pyspeech.stages.job", str(script), kind]
        )
        places = f"--exp={self.experiment.folder}", f"--data={self.experiment.data}"
        return [*program, *places, *(f"--set={each}" for each in self._overrides), "--work", work]

    def submit(self, work: Work, jobs: int = 1, *, gpu: bool = False) -> None:
        """Call a function in each of an array of jobs, and show what they report until they end.

        With `gpu`, in a run that was given `--ngpu`, each job asks for one GPU and finds it in
        `job.device`. No more jobs then run at once than the run has GPUs.
        """
        if not (gpu and self.resources.ngpu):
            self._submit(work, jobs)
            return
        options = ["--gpu", "1"]
        if jobs > 1:
            options += ["--max-jobs-run", str(self.resources.ngpu * self.resources.nodes)]
        self._submit(work, jobs, ["--device=cuda"], cmd=self.resources.gpu_cmd, options=options)

    def _submit(
        self,
        work: Work,
        jobs: int = 1,
        arguments: Sequence[str] = (),
        meanwhile: Callable[[], None] = lambda: None,
        cmd: str | None = None,
        **queue: Any,
    ) -> None:
        command = [sys.executable, *self.command(self.name_work(work)), *arguments]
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
                    cmd or self.resources.cmd,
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


@contextmanager
def _on_device(name: str) -> Iterator[None]:
    """Refuse a job that did not get its GPU. A job on the CPU need not load torch."""
    if name == "cpu":
        yield
        return
    # Our wrappers have chosen the GPU already, but a site's own has not.
    with gpus.taking(1) as chosen:
        os.environ.update(chosen)
        import torch

        from pyspeech.inference.torch_session import enough_memory

        if name == "cuda" and not torch.cuda.is_available():
            raise UserError(
                f"--ngpu was given, but torch {torch.__version__} finds no GPU in this job. "
                "Check what the queue does with --gpu 1, or give --ngpu 0"
            )
        with enough_memory("this job"):
            yield
