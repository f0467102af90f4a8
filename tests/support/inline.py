"""Stages 1 to 5 within the test's own process, which saves starting torch for every job."""

from contextlib import chdir
from operator import attrgetter
from pathlib import Path
from unittest.mock import patch

import yaml

from pyspeech.configuration import override, write_yaml
from pyspeech.engine.pauses import StopRequest
from pyspeech.stages.features import FeatureStage
from pyspeech.stages.infer import InferStage
from pyspeech.stages.score import ScoreStage
from pyspeech.stages.stage import Resources, Stage
from pyspeech.stages.targets import TargetStage
from pyspeech.stages.train import TrainStage
from pyspeech.tasks import make_config
from pyspeech.tasks.experiment import CONFIG_FILE, Experiment
from pyspeech.tasks.system import Job


def _submit(stage, work, jobs=1, *arguments, **options):
    # By name, as a job's script finds it.
    name = stage.command(work)[-1]
    work = attrgetter("worker" if name == "train" else name)(stage)
    for number in range(1, jobs + 1):
        work(Job(number, jobs))


def run_inline(recipe, name, conf, *assignments, jobs=1):
    """Build an experiment from the data directories in `recipe`/data, and return its folder."""
    values = yaml.safe_load(conf)
    for assignment in assignments:
        values = override(values, assignment)
    with (
        chdir(recipe),
        patch.object(Stage, "submit", _submit),
        patch.object(StopRequest, "listen", StopRequest),
    ):
        experiment = Experiment(Path("exp", name), make_config(values, "conf", recipe))
        (experiment.folder / "log").mkdir(parents=True, exist_ok=True)
        write_yaml(experiment.folder / CONFIG_FILE, experiment.config)
        for kind in (FeatureStage, TargetStage, TrainStage, InferStage, ScoreStage):
            stage = kind(experiment, Resources(nj=jobs))
            stage.system.check()
            stage.run()
    return recipe / experiment.folder
