"""Finding out at the start of an iteration, and not hours into it, that a batch does not fit."""

from collections.abc import Iterable
from typing import Any

from pyspeech.data.plans import Examples, Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner

_MAX_EXAMPLES = 2_000_000
"""How far into an iteration to look. One with more has chunks, whose batches are all alike."""


def try_largest_batches(learner: Learner[Any], ranks: Ranks, sampling: Sampling) -> None:
    """On a GPU, take the gradients of this rank's largest micro-batches, and discard them."""
    if learner.device.type == "cpu":
        return
    task, settings = learner.task, learner.settings
    items = task.training_set.names[: settings.max_training_items]
    steps = plan_iteration(task.plan, len(items), sampling).examples
    if settings.parallel == "sync":
        steps = (examples.share(ranks.rank, ranks.size) for examples in steps)
    learner.begin(sampling.iteration)
    for examples in largest_batches(steps, settings.max_frames):
        learner.try_batch(task.training_set.load(examples), task.counts(examples))


def largest_batches(steps: Iterable[Examples], max_frames: int) -> list[Examples]:
    """The micro-batch with the most padded frames, and the one with the largest attention maps."""
    largest: dict[int, tuple[int, Examples]] = {}
    seen = 0
    for step in steps:
        for examples in step.micro_batches(max_frames):
            longest = int(examples.lengths.max())
            for power in (1, 2):
                size = len(examples) * longest**power
                if power not in largest or size > largest[power][0]:
                    largest[power] = size, examples
        if (seen := seen + len(step)) >= _MAX_EXAMPLES:
            break
    return list({id(examples): examples for _, examples in largest.values()}.values())
