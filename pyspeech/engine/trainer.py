"""The training loop.

An iteration: load the last accepted model, train, save, cross-validate, decide, commit.
"""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pyspeech.data.plans import Draw
from pyspeech.engine.asynchronous import AsynchronousPass
from pyspeech.engine.checkpoints import Checkpoint, Checkpoints
from pyspeech.engine.learner import Learner
from pyspeech.engine.monitor import Monitor
from pyspeech.engine.passes import Course, Tally, TrainingPass
from pyspeech.engine.pauses import Pauses, StopRequest
from pyspeech.engine.ranks import Ranks
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Task
from pyspeech.engine.transfer import copy_matching, read_weights
from pyspeech.engine.validation import Abandoned, cross_validate
from pyspeech.errors import UserError, suggest
from pyspeech.schedule.curves import rate_factor
from pyspeech.schedule.decision import Decision
from pyspeech.schedule.history import History, Record, listed
from pyspeech.schedule.rules import State, rules_of
from pyspeech.schedule.settings import ScheduleSettings
from pyspeech.schedule.timings import Timing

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
        self.settings, self.schedule, self.rules = settings, schedule, rules_of(schedule)
        self.seed, self.folder, self.ranks = seed, folder, ranks
        self.learner = Learner(task, settings, seed, ranks.device)
        self.checkpoints = Checkpoints(folder)
        self.history = ranks.on_leader(lambda: History.read(folder))
        self.monitor = Monitor(self.learner, folder, ranks)
        self._stop = StopRequest()

    def run(self, stop: StopRequest) -> bool:
        """Train to the end and load the final model; or save, and say False, on `stop`."""
        self._stop = stop
        try:
            with closing(self.monitor):
                return self._run_iterations()
        except Abandoned:
            stop.make()
            log.info("Stopping in a validation; the model is saved")
            return False

    def _run_iterations(self) -> bool:
        self.monitor.describe_model()
        if not self.history.records:
            self._start()
        self.ranks.on_leader(self._tidy)
        while not self.history.is_finished(self.schedule.max_iterations):
            began, state = _clocks(), self.history.state
            tally = self._resume(state)
            done_before = tally.length
            if not self._train(state, tally, Pauses(self.settings, self._stop)):
                return False
            self._commit(self._judge(state, tally), began, tally.length - done_before)
        self._load_final_model()
        return True

    def _start(self) -> None:
        """Iteration 0 saves and validates the untrained model."""
        began, settings = _clocks(), self.settings
        if source := settings.init_from:
            copy_matching(self.ranks.on_leader(lambda: read_weights(source)), self.learner)
        state = self.rules.start(self.schedule, settings.learning_rate, settings.batch_size)
        self._save(state, Tally())
        self._commit(self._judge(state, Tally()), began, 0)

    def _resume(self, state: State) -> Tally:
        checkpoint = self.ranks.on_leader(lambda: self.checkpoints.to_resume(self.history))
        self.learner.restore(checkpoint.learner)
        tally = checkpoint.tally
        if tally.steps:
            log.info("Resuming iteration %d after step %d", state.iteration, tally.steps)
        return tally

    def _train(self, state: State, tally: Tally, pauses: Pauses) -> bool:
        for _ in self._plan(state).run(tally, pauses.is_due):
            self._save(state, tally)
            pauses.note_save()
            if any(self.ranks.gather(pauses.stop.is_made())):
                pauses.stop.make()
                log.info("Saved iteration %d after step %d; stopping", state.iteration, tally.steps)
                return False
        return True

    def _plan(self, state: State) -> TrainingPass:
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
        rate_at = partial(self.rules.learning_rate, self.schedule, state)
        curve = partial(rate_factor, self.schedule, state.iteration)
        course = Course(self.history.steps, curve, self.monitor.note_step)
        return kind(self.learner, self.ranks, draw, rate_at, course)

    def _save(self, state: State, tally: Tally) -> None:
        checkpoint = Checkpoint(self.learner.state(), tally)
        self.ranks.on_leader(lambda: self.checkpoints.save(state.iteration, checkpoint))

    def _judge(self, state: State, tally: Tally) -> Record:
        if tally.steps and tally.skipped == tally.steps:
            raise UserError(
                f"iteration {state.iteration}: no step had a finite loss and gradient; "
                "check the data, or lower train.learning_rate"
            )
        step = self.history.steps + tally.steps
        out_of_steps = step == self.settings.max_steps
        if self.schedule.validates(state.iteration) or out_of_steps:
            figures = self._validate(state.iteration)
            cv = self._watched(figures, state.iteration)
            decision = self.rules.decide(self.schedule, state, cv)
        else:
            figures, cv = {}, math.nan
            decision = Decision(
                True, "not validated", replace(state, iteration=state.iteration + 1)
            )

        following = replace(decision.state, converged=decision.state.converged or out_of_steps)
        if following.iteration == self.settings.sgd_from and self.settings.sgd_learning_rate:
            following = replace(following, learning_rate=self.settings.sgd_learning_rate)
        return Record(
            iteration=state.iteration,
            learning_rate=state.learning_rate
            * rate_factor(self.schedule, state.iteration, step or 1),
            batch_size=state.batch_size,
            data_fraction=state.data_fraction,
            cv=cv,
            accepted=decision.accepted,
            reason=decision.reason,
            cv_figures=figures,
            train_losses=tally.means(),
            steps=tally.steps,
            skipped_steps=tally.skipped,
            next=following,
        )

    def _validate(self, iteration: int) -> dict[str, float]:
        if iteration < self.settings.costly_metrics_from:
            figures = cross_validate(self.learner, self.ranks, False, self._stop)
            if self.schedule.metric in figures:
                return figures
        return cross_validate(self.learner, self.ranks, True, self._stop)

    def _watched(self, figures: Mapping[str, float], iteration: int) -> float:
        metric = self.schedule.metric
        if metric not in figures:
            raise UserError(
                f"schedule.metric: this task has no {metric}; {suggest(metric, figures)}"
            )
        # A model that gives NaN still has an accuracy, but must not be accepted for it.
        if all(map(math.isfinite, figures.values())):
            return figures[metric]
        if iteration == 0:
            raise UserError(
                f"the untrained model gives {dict(figures)} on the CV set; check its data"
            )
        return math.nan

    def _commit(self, record: Record, began: tuple[float, float], length: int) -> None:
        wall, cpu = (now - then for now, then in zip(_clocks(), began, strict=True))
        timing = Timing(record.iteration, wall, length, sum(self.ranks.gather(cpu)))
        self.ranks.on_leader(lambda: timing.add_to(self.folder))
        self.history = self.history.adding(record)
        self.ranks.on_leader(lambda: self.history.write(self.folder))
        self.ranks.on_leader(self._tidy)
        self.monitor.note_iteration(record, self.history.steps, timing.seconds)

    def _tidy(self) -> None:
        count = max(self.settings.keep_best, self.settings.average_best)
        best = self.history.best_iterations(count, self.schedule)
        self.checkpoints.tidy(self.history, self.settings.keep_checkpoints, best)

    def _load_final_model(self) -> None:
        best = self.history.best_iterations(self.settings.average_best, self.schedule)
        final = self.ranks.on_leader(lambda: self.checkpoints.average(self.history, best))
        self.learner.restore(final)
        if len(best) > 1:
            figures = self._validate(len(self.history.records) - 1)
            log.info("mean of iterations %s | cv %s", sorted(best), listed(figures))


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.process_time()
