"""Running several commands side by side, such as a call of `run.sh` for each point or fold."""

import argparse
import logging
import os
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, chdir
from dataclasses import dataclass, field
from pathlib import Path

from pyspeech.configuration import write_yaml
from pyspeech.errors import UserError, some
from pyspeech.experiment.config import Config
from pyspeech.experiment.options import Remembered
from pyspeech.jobs.lifetime import ProcessGroup, catching_interrupts
from pyspeech.stages.run_settings import refuse_changes
from pyspeech.stages.trained import TRAINING_LOCK, move_aside
from pyspeech.storage import locks

log = logging.getLogger(__name__)

ON_A_CLUSTER = 16
"""The default of --parallel. Each run keeps a few small processes on the submitting machine."""
_LOCAL_WRAPPERS = ("run.py", "run.pl")
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Subrun:
    label: str
    """It begins each of the run's lines on the terminal, unless it is empty."""
    command: Sequence[str]
    log: Path
    directory: Path = Path()
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Part:
    """An experiment that is one point of a sweep, one fold, or the stages that those share."""

    folder: Path
    config: Config
    remembered: Remembered
    recipe: Path = Path()

    def check(self, arguments: argparse.Namespace) -> None:
        if arguments.retrain != "true":
            refuse_changes(self.folder, self.config)

    def move_aside(self) -> None:
        """For --retrain. All parts are moved first, so that a resumed run finds no old model."""
        if self.folder.is_dir():
            with locks.claiming(self.folder / "lock"), locks.claiming(self.folder / TRAINING_LOCK):
                move_aside(self.folder)

    def subrun(self, arguments: argparse.Namespace, first: int, last: int, label: str) -> Subrun:
        """A call of the user's own `run.sh`, so that their stages and options serve it too."""
        home, name = self.folder.parent, self.folder.name
        conf = home / "conf" / f"{name}.yaml"
        conf.parent.mkdir(parents=True, exist_ok=True)
        write_yaml(conf, self.config)
        self.folder.mkdir(exist_ok=True)
        (self.folder / "lock").touch()  # With it, `run.sh` checks the settings once and not twice.
        options = {
            "conf": conf.absolute(),
            "exp": self.folder if self.recipe == Path() else self.folder.absolute(),
            "stage": first,
            "stop-stage": last,
            "retrain": "false",
            "feats": self.remembered.feats or "",
        }
        command = [
            *("bash", str((self.recipe / arguments.script).absolute()), *arguments.argument),
            *(f"--{option}={value}" for option, value in options.items()),
        ]
        log_file = home / "log" / f"{name}.log"
        return Subrun(label, command, log_file, arguments.caller, {"PYSPEECH_PART": "1"})


def count_at_once(arguments: argparse.Namespace) -> int:
    wrapper = os.path.basename(shlex.split(arguments.train_cmd)[0])
    return int(arguments.parallel or (1 if wrapper in _LOCAL_WRAPPERS else ON_A_CLUSTER))


class _Running:
    """A run whose output goes to the end of its log, and from there to the terminal."""

    def __init__(self, run: Subrun) -> None:
        self.run = run
        run.log.parent.mkdir(parents=True, exist_ok=True)
        with run.log.open("ab") as output, chdir(run.directory):
            self._shown = output.tell()
            environment = {**os.environ, **run.environment}
            self.group = ProcessGroup(run.command, output, environment=environment, cleans_up=True)
        self._status: int | None = None

    def show(self) -> None:
        with self.run.log.open("rb") as file:
            file.seek(self._shown)
            *lines, _ = file.read().split(b"\n")
        prefix = f"[{self.run.label}] " if self.run.label else ""
        for line in lines:
            self._shown += len(line) + 1
            print(prefix + line.decode("utf-8", "replace"), file=sys.stderr, flush=True)

    def close(self) -> int:
        if self._status is None:
            self._status = self.group.close()
            self.show()
        return self._status


def run_side_by_side(runs: Sequence[Subrun], at_once: int) -> list[Subrun]:
    """Run all to their ends, and list those that failed.

    On an interrupt, or if `run.sh` is killed, each run is asked to stop and save its work.
    """
    waiting, running, failed = list(runs), list[_Running](), []
    parent, stopping = os.getppid(), False
    with catching_interrupts() as interrupts, ExitStack() as started:
        while (running or waiting) and not interrupts.urgent:
            if not stopping and (interrupts or os.getppid() != parent):
                stopping, waiting = True, []
                for each in running:
                    each.group.process.terminate()  # It passes the signal on to its stage.
            while waiting and len(running) < at_once:
                running.append(_Running(waiting.pop(0)))
                started.callback(running[-1].close)
            time.sleep(_POLL_SECONDS)
            for each in list(running):
                each.show()
                if not each.group.running():
                    running.remove(each)
                    failed += [each.run] if each.close() else []
        if stopping or interrupts:
            raise KeyboardInterrupt
    return failed


def run_alone(run: Subrun) -> None:
    """Run one command. If it fails, it has said why, and this program ends with no more words."""
    if run_side_by_side([run], 1):
        raise SystemExit(1)


def refuse_failures(failed: Sequence[Subrun], total: int, kind: str) -> None:
    if failed:
        raise UserError(
            f"{len(failed)} of {total} {kind} failed; see {some(str(run.log) for run in failed)}. "
            "The same command, without any --retrain, tries those again and keeps the others"
        )
