"""The synchronous training pass, and the running totals of an iteration."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pyspeech.data.plans import Examples, Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Gradient, Learner
from pyspeech.engine.prefetch import pin_memory, prefetch, prefetch_depth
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
    ) -> None:
        """`rate_at` gives the learning rate from the fraction of the iteration that is done."""
        self.learner, self.task, self.ranks = learner, learner.task, ranks
        self.sampling, self.rate_at, self.hooks = sampling, rate_at, hooks or StepHooks()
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
        for examples, batches in prefetch(
            self._load_share, remaining, prefetch_depth(self.ranks.device)
        ):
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

    def _load_share(self, examples: Examples) -> tuple[Examples, Iterator[Any]]:
        return examples, self._load(examples.share(self.ranks.rank, self.ranks.size))

    def _load(self, examples: Examples) -> Iterator[Any]:
        device = self.ranks.device
        parts = examples.micro_batches(self.learner.settings.max_frames)
        batches = (pin_memory(self.task.training_set.load(part), device) for part in parts)
        # Without a loading thread, only one micro-batch at a time need be in memory.
        return iter(list(batches)) if prefetch_depth(device) else batches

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
