"""Asynchronous SGD: the workers of one machine update a shared master model in turn."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from pyspeech.data.plans import Examples
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.training_pass import RunningTotals, TrainingPass


class Master:
    """The master's weights and the position in the stream of batches, in shared memory."""

    def __init__(self, learner: Learner[Any], ranks: Ranks) -> None:
        self._parameters = learner.parameters
        sizes = [parameter.numel() for parameter in self._parameters]
        with ranks.shared_memory(2 + sum(sizes)) as (memory, path):
            self._lock = os.open(path, os.O_RDONLY)
        self.taken, self.paused = memory[:2].view(torch.int32)
        parts = zip(memory[2:].split(sizes), self._parameters, strict=True)
        self._weights = [part.view_as(parameter) for part, parameter in parts]

    def close(self) -> None:
        os.close(self._lock)

    @contextmanager
    def locked(self) -> Iterator[None]:
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def pull(self) -> None:
        for parameter, weights in zip(self._parameters, self._weights, strict=True):
            parameter.detach().copy_(weights)

    def push(self) -> None:
        for parameter, weights in zip(self._parameters, self._weights, strict=True):
            weights.copy_(parameter.detach())


class AsynchronousPass(TrainingPass):
    """Each worker takes the next whole step, and keeps its own momentum."""

    def run(
        self, running: RunningTotals, wants_checkpoint: Callable[[int], bool]
    ) -> Iterator[None]:
        self.learner.begin(self.sampling.iteration)
        master = Master(self.learner, self.ranks)
        stream = enumerate(self.steps.examples, 1)
        try:
            self.ranks.on_rank_zero(master.push)
            while running.steps < self.last_step:
                self.ranks.on_rank_zero(lambda: self._resume(master, running.steps))
                own = RunningTotals(skipped_in_a_row=running.skipped_in_a_row)
                while number := self._take_step(master, wants_checkpoint):
                    examples = next(examples for place, examples in stream if place == number)
                    self._step(master, number, examples, own)
                for part in self.ranks.all_gather(own):
                    running.add(part.totals, part.counts)
                    running.steps += part.steps
                    running.skipped += part.skipped
                    running.length += part.length
                running.skipped_in_a_row = own.skipped_in_a_row
                master.pull()
                yield
        finally:
            master.close()

    @staticmethod
    def _resume(master: Master, steps_done: int) -> None:
        master.taken.fill_(steps_done)
        master.paused.fill_(False)

    def _take_step(self, master: Master, wants_checkpoint: Callable[[int], bool]) -> int | None:
        """The number of the next step, unless the stream has ended or paused."""
        with master.locked():
            number = int(master.taken) + 1
            if master.paused or number > self.last_step:
                return None
            master.taken.fill_(number)
            master.paused.fill_(wants_checkpoint(number))
            return number

    def _step(self, master: Master, number: int, examples: Examples, own: RunningTotals) -> None:
        counts = self.task.counts(examples)
        alone = replace(self.ranks, rank=0, size=1)
        batches = self._load(examples)
        with self.learner.weight_noise(self._seed(number, "noise")):
            seed = self._seed(number, self.ranks.rank)
            gradient = self.learner.compute_gradient(batches, counts, alone, seed)
        with master.locked():
            master.pull()
            self.learner.apply(gradient, self._rate(number), stale=self.ranks.size > 1)
            master.push()
        self._count(own, gradient, examples, counts)
        self._report(number, gradient, counts)
