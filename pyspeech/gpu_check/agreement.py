"""Whether the GPUs give the CPU's losses and gradients, alone and together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pyspeech.data.plans import Examples, Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Task

SINGLE_LIMIT = 0.01
REDUCED_LIMIT = 0.3
"""bfloat16 rounds some inputs of ReLUs and maxima to the other side, which moves the gradient.

A faulty kernel or a lost share gives an error near 1.
"""
_FRAMES = 3000


@dataclass(frozen=True)
class Finding:
    check: str
    error: float
    """A distance from what was expected, relative to the size of that."""
    limit: float

    @property
    def passed(self) -> bool:
        return self.error <= self.limit


def worst_error(found: Tensor, expected: Tensor, ranks: Ranks) -> float:
    """The largest relative error on any rank. NaN counts as infinite."""
    error = float((found.double() - expected).norm() / expected.double().norm())
    return max(ranks.all_gather(math.inf if math.isnan(error) else error))


def check_agreement(task: Task[Any], settings: TrainSettings, ranks: Ranks) -> Iterator[Finding]:
    """One batch, which is so small that some of many GPUs get an empty share."""
    sampling = Sampling(0, 1, settings.batch_size)
    step = next(plan_iteration(task.plan, len(task.training_set.names), sampling).examples)
    examples, alone = step.micro_batches(_FRAMES)[0], Ranks(device=ranks.device)
    single = TrainSettings(precision="fp32")
    reduced = TrainSettings(precision=settings.precision)
    expected = _losses_and_gradient(task, single, Ranks(), examples)
    cases = [("fp32", single, alone, SINGLE_LIMIT)]
    if settings.precision != "fp32":
        cases.append((settings.precision, reduced, alone, REDUCED_LIMIT))
    if ranks.size > 1:
        cases.append((f"fp32, summed over {ranks.size} ranks", single, ranks, SINGLE_LIMIT))
    for name, chosen, where, limit in cases:
        found = _losses_and_gradient(task, chosen, where, examples)
        errors = [worst_error(*pair, ranks) for pair in zip(found, expected, strict=True)]
        yield Finding(f"agrees with the CPU in {name}", max(errors), limit)


def _losses_and_gradient(
    task: Task[Any], settings: TrainSettings, ranks: Ranks, examples: Examples
) -> tuple[Tensor, Tensor]:
    learner = Learner(task, settings, 0, ranks.device)
    learner.scaler.update(128.0)  # For fp16, whose first scale is meant to overflow.
    share = examples.share(ranks.rank, ranks.size)
    batches = map(task.training_set.load, share.micro_batches(_FRAMES))
    # Otherwise cuDNN takes TF32 for single precision.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=settings.precision != "fp32"):
        losses = learner.compute_gradient(batches, task.counts(examples), ranks, 0).losses
    gradients = [each.grad.flatten() for each in learner.parameters if each.grad is not None]
    return torch.tensor(list(losses.values())), torch.cat(gradients).cpu()
