"""The shipped scripts of stages 1 to 5 within the test's own process, with no job to start."""

from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import yaml

from pyspeech.api.stages import FeatureStage, InferStage, ScoreStage, Stage, TargetStage, TrainStage
from pyspeech.configuration import override, write_yaml
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.experiment.layout import CONFIG_FILE, DATA, Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.experiment.system import Job
from pyspeech.stages.options import Resources
from pyspeech.stages.scripts import import_script, shipped_script


def _submit(stage, work, jobs=1, *, gpu=False):
    # By name, as a job finds it.
    work = stage.find_work(stage.name_work(work), import_script(shipped_script(stage.number)))
    for number in range(1, jobs + 1):
        work(Job(number, jobs))


def train_to_the_end(trainer):
    """Run the shipped training loop, and load the final model. False if it was asked to stop."""
    with trainer:
        import_script(shipped_script(3)).train(trainer)
        trainer.load_final_model()
        return True
    return False


def run_inline(recipe, name, conf, *assignments, jobs=1, data=DATA):
    """Build an experiment from the data directories in `recipe`/data, and return its folder."""
    values = yaml.safe_load(conf)
    for assignment in assignments:
        values = override(values, assignment)
    with (
        chdir(recipe),
        patch.object(Stage, "submit", _submit),
        patch.object(TrainStage, "launch", _submit),
        patch.object(StopRequest, "listen", StopRequest),
    ):
        experiment = Experiment(Path("exp", name), make_config(values, "conf", recipe), data)
        (experiment.folder / "log").mkdir(parents=True, exist_ok=True)
        write_yaml(experiment.folder / CONFIG_FILE, experiment.config)
        for kind in (FeatureStage, TargetStage, TrainStage, InferStage, ScoreStage):
            stage = kind(experiment, Resources(nj=jobs))
            stage.system.check()
            stage.run_shipped_script()
    return recipe / experiment.folder
