"""Whether a run that is stopped and resumed ends like an unbroken one, and opens on a CPU."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Task
from pyspeech.engine.trainer import Trainer
from pyspeech.engine.validation import cross_validate
from pyspeech.gpu_check.agreement import Finding, worst_error
from pyspeech.schedule.settings import make_schedule

_STEPS = 8
_RESUMED_LIMIT = 1e-3
"""Of the change in the weights. It allows for kernels that add in no fixed order."""
_OPENED_LIMIT = 0.01


def check_resumption(
    task: Task[Any], settings: TrainSettings, ranks: Ranks, folder: Path
) -> Iterator[Finding]:
    settings = settings.model_copy(update={"steps": _STEPS, "compile": False})
    schedule = make_schedule({"name": "constant", "metric": "loss", "max_iterations": 1})

    def open_run(name: str, where: Ranks, stop: StopRequest | None = None) -> Trainer:
        (folder / name).mkdir(exist_ok=True)
        return Trainer(task, settings, schedule, 0, folder / name, where, stop)

    with open_run("unbroken", ranks) as trainer:
        trainer.start()
        initial = _weights(trainer)
        _train(trainer)
        expected = _weights(trainer) - initial

    with open_run("resumed", ranks, stop := StopRequest()) as trainer:
        trainer.start()
        stop.make()  # It takes a step, saves, and leaves the block.
        _train(trainer)
    with open_run("resumed", ranks) as trainer:
        trainer.start()
        _train(trainer)
        found, cv = _weights(trainer) - initial, trainer.history.best.cv
    error = worst_error(found, expected, ranks)
    yield Finding("resumes within an iteration", error, _RESUMED_LIMIT)

    def reopen() -> float:
        with open_run("resumed", Ranks()) as trainer:
            trainer.load_final_model()
            loss = torch.tensor(cross_validate(trainer.learner, Ranks())["loss"])
            pairs = (_weights(trainer) - initial, found), (loss, torch.tensor(cv))
        return max(worst_error(*pair, Ranks()) for pair in pairs)

    yield Finding("opens on the CPU", ranks.on_rank_zero(reopen), _OPENED_LIMIT)


def _train(trainer: Trainer) -> None:
    trainer.train(state := trainer.state)
    trainer.accept(trainer.schedule.after_acceptance(state, trainer.cross_validate()))


def _weights(trainer: Trainer) -> Tensor:
    return torch.cat([each.detach().flatten() for each in trainer.learner.parameters]).cpu()
