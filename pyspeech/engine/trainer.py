"""The steps of the training loop, which is written out in egs/stages/3_train.py."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from torch import nn

from pyspeech.data.plans import Sampling
from pyspeech.engine.checkpoint_triggers import CheckpointTriggers, Stopped, StopRequest
from pyspeech.engine.checkpoints import Checkpoint, Checkpoints
from pyspeech.engine.distributed.asynchronous import AsynchronousPass
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.loader import Loader
from pyspeech.engine.memory import try_largest_batches
from pyspeech.engine.monitor import Monitor
from pyspeech.engine.realignment import load_alignments, realign, save_alignments
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Task
from pyspeech.engine.training_pass import RunningTotals, StepHooks, TrainingPass
from pyspeech.engine.transfer import copy_matching, read_weights
from pyspeech.engine.validation import cross_validate
from pyspeech.errors import UserError, suggest
from pyspeech.schedule.curves import rate_factor
from pyspeech.schedule.decision import Decision
from pyspeech.schedule.history import History, Record, listed
from pyspeech.schedule.rules import Schedule, State
from pyspeech.schedule.settings import ScheduleSettings
from pyspeech.schedule.timings import Clocks, Timing

log = logging.getLogger(__name__)


class Trainer:
    """Trains a task in `folder`, from wherever an earlier run left it.

    Every rank must make the same calls in the same order. On a request to stop, the call in
    progress saves a checkpoint and leaves the trainer's `with` block.
    """

    def __init__(
        self,
        task: Task[Any],
        settings: TrainSettings,
        schedule: ScheduleSettings,
        seed: int,
        folder: Path,
        ranks: Ranks,
        stop: StopRequest | None = None,
    ) -> None:
        self.settings, self.schedule = settings, Schedule(schedule)
        self.seed, self.folder, self.ranks = seed, folder, ranks
        self.learner = Learner(task, settings, seed, ranks.device)
        self.loader = Loader.for_task(task, settings, ranks.device)
        self.checkpoints = Checkpoints(folder)
        self.history = ranks.on_rank_zero(lambda: History.read(folder))
        self.monitor = Monitor(self.learner, folder, ranks, self.loader)
        self.metrics: dict[str, float] = {}
        """All metrics of the latest cross-validation."""
        self._stop = stop or StopRequest()
        self._curve_speed = 1.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self.monitor.close()
        if kind is Stopped:
            self._stop.make()
        return kind is Stopped

    @property
    def model(self) -> nn.Module:
        return self.learner.model

    @property
    def state(self) -> State:
        """What the next iteration trains with."""
        return self.history.state

    @property
    def is_finished(self) -> bool:
        return self.history.is_finished(self.schedule.settings.max_iterations)

    def start(self) -> None:
        """Save and validate the untrained model as iteration 0, or load the last checkpoint."""
        self.monitor.describe_model()
        if self.history.records:
            self.ranks.on_rank_zero(self._tidy)
            if not self.is_finished or self.settings.average_best > 1:
                self._load_alignments()
            if not self.is_finished:
                self._load_checkpoint()
            return
        settings = self.settings
        self._running = RunningTotals()
        self._begin(self.schedule.start(settings.learning_rate, settings.batch_size))
        if source := settings.init_from:
            copy_matching(self.ranks.on_rank_zero(lambda: read_weights(source)), self.learner)
        self._save()
        self.accept(self.schedule.after_acceptance(self._state, self.cross_validate()))

    def train(self, state: State) -> None:
        """Take an iteration's steps at the state's learning rate and batch size, and save."""
        self._begin(state)
        running, triggers = self._running, CheckpointTriggers(self.settings, self._stop)
        if running.steps:
            log.info("Resuming iteration %d after step %d", state.iteration, running.steps)
        for _ in self._plan(state).run(running, triggers.is_due):
            self._save()
            triggers.note_save()
            if any(self.ranks.all_gather(self._stop.is_made())):
                log.info(
                    "Saved iteration %d after step %d; stopping", state.iteration, running.steps
                )
                raise Stopped
        if running.steps and running.skipped == running.steps:
            raise UserError(
                f"iteration {state.iteration}: no step had a finite loss and gradient; "
                "check the data, or lower train.learning_rate"
            )

    def cross_validate(self) -> float | None:
        """The metric that the schedule watches: NaN if the model diverged.

        None in an iteration that the schedule does not validate.
        """
        iteration = self._state.iteration
        if not (self.schedule.settings.validates(iteration) or self._is_out_of_steps):
            return None
        self.metrics = self._validate(iteration)
        self._cv = self._watched(self.metrics, iteration)
        return self._cv

    def accept(self, decision: Decision[State]) -> None:
        """Record the iteration as accepted. The next one goes on from its model."""
        self._commit(decision, accepted=True)

    def roll_back(self, decision: Decision[State]) -> None:
        """Record the iteration as rejected, and load the last accepted model and optimiser."""
        self._commit(decision, accepted=False)

    def load_final_model(self) -> nn.Module:
        """End the training, and load the best model, or the mean of the `average_best` best."""
        if not self.is_finished:  # The script left the loop by a stopping rule of its own.
            *earlier, last = self.history.records
            stopped = replace(last, next=replace(last.next, converged=True))
            self.history = History((*earlier, stopped))
            self.ranks.on_rank_zero(lambda: self.history.append_last(self.folder))
        best = self.history.best_iterations(self.settings.average_best, self.schedule.settings)
        final = self.ranks.on_rank_zero(lambda: self.checkpoints.average(self.history, best))
        self.learner.restore(final)
        if len(best) > 1:
            self.metrics = self._validate(len(self.history.records) - 1)
            log.info("mean of iterations %s | cv %s", sorted(best), listed(self.metrics))
        return self.model

    def _begin(self, state: State) -> None:
        self._state, self._length_before = state, self._running.length
        self._began = Clocks.now(self.loader.waited)
        self.metrics, self._cv = {}, math.nan

    def _load_checkpoint(self) -> None:
        """Every iteration starts from a file, so a resumed run has the bits of an unbroken one."""
        checkpoint = self.ranks.on_rank_zero(lambda: self.checkpoints.to_resume(self.history))
        self.learner.restore(checkpoint.learner)
        self._running = checkpoint.running

    def _load_alignments(self) -> None:
        if since := self.history.realigned_before:
            found = self.ranks.on_rank_zero(lambda: load_alignments(self.folder, since))
            self.learner.task.use_alignments(found)

    def _realign(self, record: Record) -> Record:
        """Realign with the last accepted model, and validate that model on the new labels.

        This precedes the record's line in the history, so an interrupted run does it all again.
        """
        following, history = record.next.iteration, self.history.adding(record)
        accepted = [history.last_accepted.iteration]
        self.learner.restore(
            self.ranks.on_rank_zero(lambda: self.checkpoints.average(history, accepted))
        )
        alignments = realign(self.learner, self.ranks, self._stop)
        self.ranks.on_rank_zero(lambda: save_alignments(self.folder, following, alignments))
        self.learner.task.use_alignments(alignments)
        metrics = self._validate(record.iteration)
        if not math.isfinite(cv := self._watched(metrics, record.iteration)):
            raise UserError(
                f"the model that realigns before iteration {following} has diverged; "
                "lower train.learning_rate"
            )
        log.info("realigned by iteration %d | cv %s", accepted[0], listed(metrics))
        return replace(record, realigned_cv=cv, next=self.schedule.rebased(record.next, cv))

    def _save(self) -> None:
        checkpoint = Checkpoint(self.learner.state(), self._running)
        self.ranks.on_rank_zero(lambda: self.checkpoints.save(self._state.iteration, checkpoint))

    def _plan(self, state: State) -> TrainingPass:
        sampling = Sampling(
            self.seed,
            state.iteration,
            state.batch_size,
            state.data_fraction,
            state.subset,
            self.settings.passes,
            self.settings.steps,
            self.settings.max_passes,
        )
        try_largest_batches(self.learner, self.ranks, sampling)
        kind = AsynchronousPass if self.settings.parallel == "async" else TrainingPass
        rate_at = partial(self.schedule.learning_rate, state)
        curve = partial(self._rate_factor, state.iteration)
        hooks = StepHooks(self.history.steps, curve, self.monitor.note_step)
        planned = kind(self.learner, self.ranks, sampling, rate_at, hooks, self.loader)
        self._curve_speed = (self.settings.steps or planned.steps.count) / planned.steps.count
        return planned

    def _rate_factor(self, iteration: int, step: int) -> float:
        """Where `max_passes` shortens the iterations, a curve over steps is shortened as much."""
        return rate_factor(self.schedule.settings, iteration, round(step * self._curve_speed))

    @property
    def _is_out_of_steps(self) -> bool:
        return self.history.steps + self._running.steps == self.settings.max_steps

    def _validate(self, iteration: int) -> dict[str, float]:
        try:
            if iteration < self.settings.expensive_metrics_from:
                metrics = cross_validate(self.learner, self.ranks, False, self._stop, self.loader)
                if self.schedule.settings.metric in metrics:
                    return metrics
            return cross_validate(self.learner, self.ranks, True, self._stop, self.loader)
        except Stopped:
            log.info("Stopping in a validation; the model is saved")
            raise

    def _watched(self, metrics: Mapping[str, float], iteration: int) -> float:
        name = self.schedule.settings.metric
        if name not in metrics:
            raise UserError(f"schedule.metric: this task has no {name}; {suggest(name, metrics)}")
        # A model that gives NaN still has an accuracy, but must not be accepted for it.
        if all(map(math.isfinite, metrics.values())):
            return metrics[name]
        if iteration == 0:
            raise UserError(
                f"the untrained model gives {dict(metrics)} on the CV set; check its data"
            )
        return math.nan

    def _commit(self, decision: Decision[State], accepted: bool) -> None:
        if decision.accepted != accepted:
            raise UserError(
                "in the script of stage 3, accept() must be given after_acceptance(), and "
                "roll_back() after_rejection(); change the condition that chooses between them"
            )
        record = self._record(decision)
        if record.next.iteration in self.learner.task.realign_before and not record.next.converged:
            record = self._realign(record)
        spent = self.ranks.all_gather(Clocks.now(self.loader.waited) - self._began)
        timing = Timing.of(record.iteration, self._running.length - self._length_before, spent)
        self.ranks.on_rank_zero(lambda: timing.add_to(self.folder))
        self.history = self.history.adding(record)
        self.ranks.on_rank_zero(lambda: self.history.append_last(self.folder))
        self.ranks.on_rank_zero(self._tidy)
        self.monitor.note_iteration(record, self.history.steps, timing)
        self._load_checkpoint()

    def _record(self, decision: Decision[State]) -> Record:
        state, running, following = self._state, self._running, decision.state
        if self._is_out_of_steps:
            following = replace(following, converged=True)
        if following.iteration == self.settings.sgd_from and self.settings.sgd_learning_rate:
            following = replace(following, learning_rate=self.settings.sgd_learning_rate)
        step = self.history.steps + running.steps
        factor = self._rate_factor(state.iteration, step or 1)
        return Record(
            iteration=state.iteration,
            learning_rate=state.learning_rate * factor,
            batch_size=state.batch_size,
            data_fraction=state.data_fraction,
            cv=self._cv,
            accepted=decision.accepted,
            reason=decision.reason,
            cv_figures=self.metrics,
            train_losses=running.means(),
            steps=running.steps,
            skipped_steps=running.skipped,
            next=following,
        )

    def _tidy(self) -> None:
        count = max(self.settings.keep_best, self.settings.average_best)
        best = self.history.best_iterations(count, self.schedule.settings)
        self.checkpoints.tidy(self.history, self.settings.keep_checkpoints, best)
