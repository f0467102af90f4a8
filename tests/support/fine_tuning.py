"""Stage 3 of an experiment again, in another folder. A worker process can import this."""

import os
import signal
from contextlib import chdir
from pathlib import Path

from inline import train_to_the_end
from pyspeech.engine.trainer import Trainer
from pyspeech.experiment.registry import find_system, open_experiment


class Interrupted(Exception):
    pass


def train(ranks, recipe, name, folder, overrides=(), end_at=None, kill=False):
    """The last weights, by name. The run ends abruptly before the step `end_at`, if it is given."""
    with chdir(recipe):
        experiment = open_experiment(Path("exp", name), overrides=overrides)
        config, task = (
            experiment.config,
            find_system(experiment.config.task)(experiment).build_task(),
        )
        counts, steps = task.counts, []

        def begin_step(examples):
            steps.append(examples)
            if len(steps) == end_at:
                if kill:
                    os.kill(os.getpid(), signal.SIGKILL)
                raise Interrupted
            return counts(examples)

        task.counts = begin_step
        folder.mkdir(exist_ok=True)
        trainer = Trainer(task, config.train, config.schedule, config.seed, folder, ranks)
        assert train_to_the_end(trainer)
    return {key: value.numpy() for key, value in trainer.model.state_dict().items()}
