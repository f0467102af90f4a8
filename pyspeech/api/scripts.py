"""The programs behind a recipe's shell scripts, and the shipped stage scripts as functions.

Each reads the command line and ends the process. It imports only what it runs, since every job
starts one, and the queue wrappers must work with no library installed.
"""

import sys
from typing import NoReturn

from pyspeech.errors import run_program

__all__ = [
    "begin",
    "features",
    "infer",
    "own_stage",
    "queue_wrapper",
    "score",
    "targets",
    "train",
]


def begin() -> NoReturn:
    """What `run.sh` does before any stage."""
    from pyspeech.stages.begin import main

    sys.exit(run_program(main))


def own_stage() -> NoReturn:
    """What `run.sh` does before and after a user's own script for stage 1, 2 or 4."""
    from pyspeech.stages.own_scripts import main

    sys.exit(run_program(main))


def features() -> NoReturn:
    _run_shipped(1)


def targets() -> NoReturn:
    _run_shipped(2)


def train() -> NoReturn:
    _run_shipped(3)


def infer() -> NoReturn:
    _run_shipped(4)


def score() -> NoReturn:
    _run_shipped(5)


def _run_shipped(number: int) -> NoReturn:
    from pyspeech.stages.scripts import run_shipped

    run_shipped(number)
    sys.exit(0)


def queue_wrapper(name: str) -> NoReturn:
    """Be `run.py`, `slurm.py` or `queue.py`."""
    from pyspeech.jobs.wrappers import main

    sys.exit(main(name, *sys.argv[1:]))
