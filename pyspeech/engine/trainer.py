"""The training loop.

An iteration: load the last accepted model, train, save, cross-validate, decide, commit.
"""

import logging
import math
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pyspeech.data.plans import Draw
from pyspeech.engine.asynchronous import AsynchronousPass
from pyspeech.engine.checkpoints import Checkpoint, Checkpoints
from pyspeech.engine.learner import Learner
from pyspeech.engine.passes import Tally, TrainingPass
from pyspeech.engine.pauses import Pauses, StopRequest
from pyspeech.engine.ranks import Ranks
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Task
from pyspeech.engine.validation import cross_validate
from pyspeech.errors import UserError, suggest
from pyspeech.schedule import newbob
from pyspeech.schedule.history import History, Record
from pyspeech.schedule.settings import ScheduleSettings

log = logging.getLogger(__name__)


class Trainer:
    """Trains a task in `folder`, from wherever an earlier run left it."""

    def __init__(
        self,
        task: Task[Any],
        settings: TrainSettings,
        schedule: ScheduleSettings,
        seed: int,
        folder: Path,
        ranks: Ranks,
    ) -> None:
        self.settings, self.schedule, self.seed = settings, schedule, seed
        self.folder, self.ranks = folder, ranks
        self.learner = Learner(task, settings, seed, ranks.device)
        self.checkpoints = Checkpoints(folder)
        self.history = ranks.on_leader(lambda: History.read(folder))

    def run(self, stop: StopRequest) -> bool:
        """Train to the end and load the last accepted model; or save, and say False, on `stop`."""
        self._describe_model()
        if not self.history.records:
            untrained = newbob.start(
                self.schedule, self.settings.learning_rate, self.settings.batch_size
            )
            self._save(untrained, Tally())
            self._judge(untrained, Tally(), time.monotonic())
        self.ranks.on_leader(self._tidy)
        while not self.history.is_finished(self.schedule.max_iterations):
            began, state = time.monotonic(), self.history.state
            tally = self._train(state, Pauses(self.settings, stop))
            if tally is None:
                return False
            self._judge(state, tally, began)
        best = self.ranks.on_leader(lambda: self.checkpoints.last_accepted(self.history))
        self.learner.restore(best.learner)
        return True

    def _train(self, state: newbob.State, pauses: Pauses) -> Tally | None:
        checkpoint = self.ranks.on_leader(lambda: self.checkpoints.to_resume(self.history))
        self.learner.restore(checkpoint.learner)
        tally = checkpoint.tally
        if tally.steps:
            log.info("Resuming iteration %d after step %d", state.iteration, tally.steps)
        for _ in self._plan(state).run(tally, pauses.is_due):
            self._save(state, tally)
            pauses.note_save()
            if any(self.ranks.gather(pauses.stop.is_made())):
                pauses.stop.make()
                log.info("Saved iteration %d after step %d; stopping", state.iteration, tally.steps)
                return None
        return tally

    def _plan(self, state: newbob.State) -> TrainingPass:
        draw = Draw(
            self.seed,
            state.iteration,
            state.batch_size,
            state.data_fraction,
            state.subset,
            self.settings.passes,
            self.settings.steps,
        )
        kind = AsynchronousPass if self.settings.parallel == "async" else TrainingPass
        return kind(
            self.learner, self.ranks, draw, partial(newbob.learning_rate, self.schedule, state)
        )

    def _save(self, state: newbob.State, tally: Tally) -> None:
        checkpoint = Checkpoint(self.learner.state(), tally)
        self.ranks.on_leader(lambda: self.checkpoints.save(state.iteration, checkpoint))

    def _judge(self, state: newbob.State, tally: Tally, began: float) -> None:
        if tally.steps and tally.skipped == tally.steps:
            raise UserError(
                f"iteration {state.iteration}: no step had a finite loss and gradient; "
                "check the data, or lower train.learning_rate"
            )
        costly = state.iteration >= self.settings.costly_metrics_from
        figures = cross_validate(self.learner, self.ranks, costly)
        if not costly and self.schedule.metric not in figures:
            figures = cross_validate(self.learner, self.ranks, costly=True)
        cv = self._watched(figures, state)
        decision = newbob.decide(self.schedule, state, cv)
        record = Record(
            iteration=state.iteration,
            learning_rate=state.learning_rate,
            batch_size=state.batch_size,
            data_fraction=state.data_fraction,
            cv=cv,
            accepted=decision.accepted,
            reason=decision.reason,
            cv_figures=figures,
            train_losses=tally.means(),
            steps=tally.steps,
            skipped_steps=tally.skipped,
            next=decision.state,
        )
        self.history = self.history.adding(record)
        self.ranks.on_leader(lambda: self.history.write(self.folder))
        self.ranks.on_leader(self._tidy)
        log.info("%s", record.line(time.monotonic() - began))

    def _watched(self, figures: Mapping[str, float], state: newbob.State) -> float:
        metric = self.schedule.metric
        if metric not in figures:
            raise UserError(
                f"schedule.metric: this task has no {metric}; {suggest(metric, figures)}"
            )
        # A model that gives NaN still has an accuracy, but must not be accepted for it.
        if all(map(math.isfinite, figures.values())):
            return figures[metric]
        if state.iteration == 0:
            raise UserError(
                f"the untrained model gives {dict(figures)} on the CV set; check its data"
            )
        return math.nan

    def _tidy(self) -> None:
        self.checkpoints.tidy(self.history, self.settings.keep_checkpoints)

    def _describe_model(self) -> None:
        sizes = {
            name: sum(parameter.numel() for parameter in module.parameters())
            for name, module in self.learner.model.named_children()
        }
        log.info(
            "Training %s parameters (%s) on %d %s process%s",
            f"{sum(parameter.numel() for parameter in self.learner.parameters):,}",
            ", ".join(f"{name} {size:,}" for name, size in sizes.items() if size),
            self.ranks.size,
            "GPU" if self.ranks.device.type == "cuda" else "CPU",
            "es" if self.ranks.size > 1 else "",
        )
