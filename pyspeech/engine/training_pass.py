"""The synchronous training pass, and the running totals of an iteration."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from pyspeech.data.plans import Examples, Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Gradient, Learner
from pyspeech.engine.loader import Loader
from pyspeech.errors import UserError, some
from pyspeech.progress import Progress

MAX_SKIPS_IN_A_ROW = 25


@dataclass
class RunningTotals:
    """The steps and summed losses of an iteration so far, saved with each checkpoint."""

    steps: int = 0
    skipped: int = 0
    skipped_in_a_row: int = 0
    length: int = 0
    totals: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def add(self, totals: Mapping[str, float], counts: Mapping[str, int]) -> None:
        for name, total in totals.items():
            self.totals[name] = self.totals.get(name, 0.0) + total
            self.counts[name] = self.counts.get(name, 0) + counts[name]

    def means(self) -> dict[str, float]:
        return {name: total / max(self.counts[name], 1) for name, total in self.totals.items()}


@dataclass(frozen=True)
class StepHooks:
    """What a training pass calls at each step. Steps count from 1 through the whole run."""

    steps_before: int = 0
    rate_factor: Callable[[int], float] = lambda step: 1.0
    watch: Callable[[int, float, Gradient, Mapping[str, int]], None] = lambda *_: None
    """Called after each step with its number, learning rate, gradient and loss counts."""


class TrainingPass:
    """One iteration's steps. All ranks take each step together, on their parts of the batch."""

    def __init__(
        self,
        learner: Learner[Any],
        ranks: Ranks,
        sampling: Sampling,
        rate_at: Callable[[float], float],
        hooks: StepHooks | None = None,
        loader: Loader | None = None,
    ) -> None:
        """`rate_at` gives the learning rate from the fraction of the iteration that is done."""
        self.learner, self.task, self.ranks = learner, learner.task, ranks
        self.sampling, self.rate_at, self.hooks = sampling, rate_at, hooks or StepHooks()
        self.loader = loader or Loader.for_task(self.task, learner.settings, ranks.device)
        items = self.task.training_set.names[: learner.settings.max_training_items]
        self.steps = plan_iteration(self.task.plan, len(items), sampling)
        self.last_step = self.steps.count
        if limit := learner.settings.max_steps:
            self.last_step = min(self.last_step, limit - self.hooks.steps_before)
        self.progress = Progress(f"iteration {sampling.iteration}", self.last_step)

    def run(
        self, running: RunningTotals, wants_checkpoint: Callable[[int], bool]
    ) -> Iterator[None]:
        """Train from the step that `running` has reached, and keep it up to date.

        All ranks yield together: after a step at which any wants a checkpoint, and at the end.
        """
        self.learner.begin(self.sampling.iteration)
        remaining = itertools.islice(self.steps.examples, running.steps, self.last_step)
        rank, size = self.ranks.rank, self.ranks.size
        steps = ((step, self._micro_batches(step.share(rank, size))) for step in remaining)
        loading = self.loader.load(self.task.training_set, steps, self.task.shuffle_buffer)
        with closing(loading):
            for examples, batches in loading:
                number = running.steps + 1
                counts = self.task.counts(examples)
                with self.learner.weight_noise(self._seed(number, "noise")):
                    seed = self._seed(number, self.ranks.rank)
                    gradient = self.learner.compute_gradient(
                        batches, counts, self.ranks, seed, wants_checkpoint(number)
                    )
                self.learner.apply(gradient, self._rate(number))
                self._count(running, gradient, examples, counts)
                self._report(number, gradient, counts)
                if gradient.checkpoint_due or number == self.last_step:
                    yield

    def _micro_batches(self, examples: Examples) -> list[Examples]:
        return examples.micro_batches(self.learner.settings.max_frames)

    def _load(self, examples: Examples) -> Iterator[Any]:
        """For a pass that cannot know its next step, and so cannot load ahead."""
        return self.loader.load_now(self.task.training_set, self._micro_batches(examples))

    def _rate(self, step: int) -> float:
        factor = self.hooks.rate_factor(self.hooks.steps_before + step)
        return factor * self.rate_at(step / self.steps.count)

    def _report(self, step: int, gradient: Gradient, counts: Mapping[str, int]) -> None:
        self.progress.reach(step)
        self.hooks.watch(self.hooks.steps_before + step, self._rate(step), gradient, counts)

    def _seed(self, step: int, stream: int | str) -> int:
        place = f"{self.sampling.seed} {self.sampling.iteration} {step} {stream}"
        return int.from_bytes(hashlib.blake2b(place.encode(), digest_size=7).digest())

    def _count(
        self,
        running: RunningTotals,
        gradient: Gradient,
        examples: Examples,
        counts: Mapping[str, int],
    ) -> None:
        running.steps += 1
        running.length += int(examples.lengths.sum())
        if gradient.is_usable:
            running.skipped_in_a_row = 0
            running.add(gradient.losses, counts)
            return
        running.skipped += 1
        running.skipped_in_a_row += 1
        if running.skipped_in_a_row >= MAX_SKIPS_IN_A_ROW:
            names = sorted({self.task.training_set.names[item] for item in examples.items})
            raise UserError(
                f"iteration {self.sampling.iteration}: {MAX_SKIPS_IN_A_ROW} steps in a row "
                f"had a loss or gradient that was not finite, or huge (norm {gradient.norm:.3g}). "
                f"The last batch held {some(names)}. Check those, or lower train.learning_rate"
            )
