"""Frames a second in training, beside a bare torch loop on the same network and batches."""

import itertools
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import torch

from pyspeech.data.plans import Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.precision import autocast_type, choose_kernels
from pyspeech.engine.prefetch import to_device
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Task
from pyspeech.engine.training_pass import RunningTotals, StepHooks, TrainingPass

_WARM_UP_STEPS = 8
_MAX_STEPS = 1_000_000


@dataclass
class _Meter:
    """Frames a second, for about `seconds` from the last of the readings that are a warm-up."""

    seconds: float
    warm_up: int
    first: tuple[float, int] = (0.0, 0)
    last: tuple[float, int] = (0.0, 0)

    def note(self, frames_so_far: int) -> None:
        self.last = time.monotonic(), frames_so_far
        if self.warm_up:
            self.first, self.warm_up = self.last, self.warm_up - 1

    @property
    def is_done(self) -> bool:
        return self.last[0] - self.first[0] > self.seconds

    @property
    def rate(self) -> float:
        return (self.last[1] - self.first[1]) / (self.last[0] - self.first[0])


def _sampling(settings: TrainSettings, ranks: Ranks) -> Sampling:
    return Sampling(0, 1, settings.batch_size * ranks.size, steps=_MAX_STEPS)


def training_rate(task: Task[Any], settings: TrainSettings, ranks: Ranks, seconds: float) -> float:
    """Of all ranks together, as in stage 3: with loading, the all-reduce and the checks."""
    learner, meter = Learner(task, settings, 0, ranks.device), _Meter(seconds, _WARM_UP_STEPS)
    running = RunningTotals()
    hooks = StepHooks(watch=lambda *_: meter.note(running.length))
    rate = settings.learning_rate
    steps = TrainingPass(learner, ranks, _sampling(settings, ranks), lambda done: rate, hooks)
    pauses: Any = steps.run(running, lambda step: meter.is_done)
    with closing(pauses):
        next(pauses)
    return meter.rate


def bare_rate(task: Task[Any], settings: TrainSettings, ranks: Ranks, seconds: float) -> float:
    """The sum over ranks that each train alone, on batches that are already on their devices."""
    device, data = ranks.device, task.training_set
    planned = plan_iteration(task.plan, len(data.names), _sampling(settings, ranks)).examples
    shares = [x.share(ranks.rank, ranks.size) for x in itertools.islice(planned, _WARM_UP_STEPS)]
    steps = [
        [to_device(data.load(part), device) for part in share.micro_batches(settings.max_frames)]
        for share in shares
    ]
    model, meter = task.build_model().to(device), _Meter(seconds, warm_up=1)
    optimizer = torch.optim.AdamW(model.parameters(), settings.learning_rate, fused=True)
    dtype = autocast_type(settings.precision, device)
    frames = 0
    with choose_kernels(model, settings.precision, device)():
        while not meter.is_done:
            for share, batches in zip(shares, steps, strict=True):
                optimizer.zero_grad()
                for batch in batches:
                    with torch.autocast(device.type, dtype, enabled=dtype is not None):
                        losses = task.losses(model, batch).values()
                    torch.stack([each.total / each.count for each in losses]).sum().backward()
                optimizer.step()
                frames += int(share.lengths.sum())
            next(model.parameters()).sum().item()  # Wait for the device before reading the clock.
            meter.note(frames)
    return sum(ranks.all_gather(meter.rate))
