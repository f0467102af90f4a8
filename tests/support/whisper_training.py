"""Stage 3 of a Whisper experiment, in a form that a worker process can import."""

from contextlib import chdir
from pathlib import Path

import torch

from inline import train_to_the_end
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.trainer import Trainer
from pyspeech.experiment.registry import find_system, open_experiment


def train(ranks, experiment, folder, overrides=(), stop_after=None):
    """Train into `folder`, and give the weights and the history; None if it stopped early."""
    with chdir(experiment.parents[1]):
        opened = open_experiment(Path("exp", experiment.name), overrides=overrides)
        config, task = opened.config, find_system("whisper")(opened).build_task()
        stop, losses, passes = StopRequest(), task.losses, []

        def counted(model, batch):
            passes.append(batch)
            if len(passes) == stop_after:
                stop.make()
            return losses(model, batch)

        task.losses = counted
        folder.mkdir(exist_ok=True)
        trainer = Trainer(task, config.train, config.schedule, config.seed, folder, ranks, stop)
        if not train_to_the_end(trainer):
            return None
    weights = torch.cat([each.detach().flatten() for each in trainer.model.parameters()])
    return weights.numpy(), [record.cv_figures for record in trainer.history.records]
