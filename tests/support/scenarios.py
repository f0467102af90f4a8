"""What the ranks do in the engine's tests. A worker process must be able to import these."""

import itertools
import math
import os
import resource
import signal
import threading
from dataclasses import replace

import torch

import toy
from inline import train_to_the_end
from pyspeech.data.plans import Sampling, plan_iteration
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.learner import Learner
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Sum
from pyspeech.engine.validation import cross_validate
from pyspeech.errors import UserError, describe


def all_reduce(ranks, size, through_memory):
    assert ranks.shared_rows is not None
    ranks = ranks if through_memory else replace(ranks, shared_rows=None)
    vector = torch.arange(size, dtype=torch.float32) % 1000 * (ranks.rank + 1)
    ranks.all_reduce(vector)
    return vector.numpy()


def gradient_and_cv(ranks, corpus, batch_size, max_frames):
    task = toy.make_task(corpus, chunk=100)
    learner = Learner(task, TrainSettings(max_frames=max_frames), 0, ranks.device)
    step = next(plan_iteration(task.plan, 10, Sampling(0, 1, batch_size)).examples)
    share = step.share(ranks.rank, ranks.size)
    batches = map(task.training_set.load, share.micro_batches(max_frames))
    learner.compute_gradient(batches, task.counts(step), ranks, seed=0)
    gradient = torch.cat([parameter.grad.flatten() for parameter in learner.parameters])
    return gradient.cpu().numpy(), cross_validate(learner, ranks), int(share.lengths.sum())


def train(ranks, corpus, folder, settings):
    trainer = toy.train(toy.make_task(corpus), folder, ranks, **settings)
    return torch.cat([p.detach().flatten() for p in trainer.learner.parameters]).cpu().numpy()


def record_data(ranks, corpus, folder, stop_after, settings):
    """Train, maybe until a signal after so many steps, and list what this rank loaded for each."""
    task, steps = toy.make_task(corpus), []
    stop = StopRequest.listen()
    counts, load = task.counts, task.training_set.load

    def begin_step(examples):
        steps.append([])
        if len(steps) == stop_after and ranks.rank == ranks.size - 1:
            os.kill(os.getpid(), signal.SIGTERM)
        return counts(examples)

    def record(examples):
        batch = load(examples)
        for row, length in zip(batch.features, batch.lengths, strict=True):
            steps[-1].append(row[:length].numpy().tobytes())
        return batch

    task.counts, task.training_set.load = begin_step, record
    return train_to_the_end(toy.make_trainer(task, folder, ranks, stop=stop, **settings)), steps


def train_with_nan(ranks, corpus, folder, bad_calls):
    """The last rank's loss is NaN at some of its steps."""
    task, calls = toy.make_task(corpus), itertools.count(1)
    losses = task.losses

    def spoiled(model, batch):
        loss = losses(model, batch)["loss"]
        if next(calls) in bad_calls and ranks.rank == ranks.size - 1:
            loss = replace(loss, total=loss.total * math.nan)
        return {"loss": loss}

    task.losses = spoiled
    try:
        trainer = toy.train(task, folder, ranks, passes=4)
    except UserError as error:
        return str(error)
    return torch.cat([p.detach().flatten() for p in trainer.learner.parameters]).numpy()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


CONTROLLED = {
    "schedule": {"name": "cosine", "max_iterations": 4, "warmup_steps": 5, "steps": 30},
    "weight_noise": 0.05,
    "weight_noise_from": 2,
    "sgd_from": 3,
    "sgd_learning_rate": 0.1,
}


def train_until_killed(ranks, corpus, folder, write=None, moment=None, settings=()):
    """Train with dropout. Die at a numbered change to the disk, or at a (rank, step, delay)."""
    task, writes, steps = toy.make_task(corpus, dropout=0.2), itertools.count(), itertools.count()

    def fatal(function):
        def change(*arguments):
            if next(writes) == write:
                _die()
            return function(*arguments)

        return change

    counts = task.counts

    def begin_step(examples):
        if moment and (ranks.rank, next(steps)) == moment[:2]:
            threading.Timer(moment[2], _die).start()
        return counts(examples)

    def reject_the_second(model, batch):
        accuracy = [1.0, 30.0, 20.0, 40.0, 50.0][len(trainer.history.records)]
        return {**task.losses(model, batch), "accuracy": Sum(torch.tensor(accuracy), 1)}

    task.counts, task.validate = begin_step, reject_the_second
    settings = {"schedule": {"max_iterations": 4}, **dict(settings)}
    trainer = toy.make_trainer(
        task, folder, ranks, checkpoint_steps=4, keep_checkpoints=1, **settings
    )
    originals = os.fsync, os.replace, os.unlink
    os.fsync, os.replace, os.unlink = map(fatal, originals)
    assert train_to_the_end(trainer)
    os.fsync, os.replace, os.unlink = originals
    return next(writes)


def train_on_a_full_disk(ranks, corpus, folder, settings):
    """No file may grow beyond 4 kB, which is less than a checkpoint."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        train(ranks, corpus, folder, settings)
    except OSError as error:
        return describe(error)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    return None
