"""The programs behind the scripts that `pyspeech new` copies.

Each reads the command line and ends the process. It imports only what it runs, since every job
starts one, and the queue wrappers must work with no library installed.
"""

import sys
from typing import NoReturn

from pyspeech.errors import run_program

__all__ = ["begin", "features", "infer", "queue_wrapper", "score", "targets", "train"]


def begin() -> NoReturn:
    """What `run.sh` does before any stage."""
    from pyspeech.stages.begin import main

    sys.exit(run_program(main))


def features() -> NoReturn:
    from pyspeech.stages.features import FeatureStage

    FeatureStage.main()


def targets() -> NoReturn:
    from pyspeech.stages.targets import TargetStage

    TargetStage.main()


def train() -> NoReturn:
    from pyspeech.stages.train import TrainStage

    TrainStage.main()


def infer() -> NoReturn:
    from pyspeech.stages.infer import InferStage

    InferStage.main()


def score() -> NoReturn:
    from pyspeech.stages.score import ScoreStage

    ScoreStage.main()


def queue_wrapper(name: str) -> NoReturn:
    """Be `run.py`, `slurm.py` or `queue.py`."""
    from pyspeech.jobs.wrappers import main

    sys.exit(main(name, *sys.argv[1:]))
