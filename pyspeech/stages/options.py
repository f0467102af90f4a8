"""The command line that `run.sh` gives a stage's script, and that the stage gives its jobs."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from pyspeech.experiment.layout import DATA


@dataclass(frozen=True)
class Resources:
    """Where to run, and in how many jobs and processes."""

    cmd: str = "run.py"
    nj: int = 1
    nproc: int = 1
    ngpu: int = 0
    nodes: int = 1

    @property
    def gpu_cmd(self) -> str:
        """The queue for a job that needs a GPU: cmd.sh's `train_cmd` in place of its `cpu_cmd`."""
        is_for_cpus = self.cmd == os.environ.get("cpu_cmd")  # noqa: SIM112
        return os.environ.get("train_cmd", self.cmd) if is_for_cpus else self.cmd  # noqa: SIM112

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        for name, default in vars(Resources()).items():
            parser.add_argument(f"--{name}", type=type(default), default=default)

    @classmethod
    def given(cls, arguments: argparse.Namespace) -> "Resources":
        return cls(**{name: getattr(arguments, name) for name in vars(cls())})


def stage_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--exp", type=Path, required=True)
    Resources.add_arguments(parser)
    jobs = parser.add_argument_group("what a stage gives its jobs")
    jobs.add_argument("--work", help="call this function of the script, and do nothing else")
    jobs.add_argument("--worker", default="worker", help="the function of each training process")
    jobs.add_argument("--job", type=int, default=1)
    jobs.add_argument("--jobs", type=int, default=1)
    jobs.add_argument("--data", type=Path, default=DATA, help="the experiment's data folder")
    jobs.add_argument("--set", action="append", default=[], help="override a stored setting")
    return parser
