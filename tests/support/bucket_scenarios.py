"""What ranks do in the tests of gradient buckets. They sum through sockets, as on two machines."""

from dataclasses import replace
from unittest.mock import patch

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

import toy
from inline import train_to_the_end
from pyspeech.engine.checkpoint_triggers import StopRequest
from pyspeech.engine.distributed import buckets
from pyspeech.engine.learner import Learner
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Sum, Task
from pyspeech.errors import UserError

LAYERS, WIDTH = 4, 3


def through_sockets(ranks):
    """Each layer of `Chain` is then a bucket."""
    buckets.BUCKET_VALUES = WIDTH * (WIDTH + 1)
    return replace(ranks, shared_rows=None)


class Batch(tuple):
    """The layers to pass through, in order."""

    def __new__(cls, *layers):
        return super().__new__(cls, layers)


class Chain(Task):
    def build_model(self):
        return nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS))

    def counts(self, examples):
        return {"loss": len(examples)}

    def apply(self, layer, hidden):
        return layer(hidden)

    def losses(self, model, batch):
        hidden = torch.ones(WIDTH, requires_grad=True)
        for number in batch:
            hidden = self.apply(model[number], hidden).tanh()
        return {"loss": Sum(hidden.sum(), 1)}


def gradients(ranks, steps):
    """Each step lists each rank's micro-batches. Give the sums, and when buckets were sent."""
    ranks, found = through_sockets(ranks), []
    learner = Learner(Chain(), TrainSettings(), 0, ranks.device)
    events, all_reduce = [], dist.all_reduce
    learner.model[0].weight.register_hook(lambda _: events.append("first layer"))

    def send(values, **options):
        events.append("sent")
        return all_reduce(values, **options)

    for shares in steps:
        events.clear()
        batches = (Batch(*layers) for layers in shares[ranks.rank])
        with patch.object(dist, "all_reduce", send):
            learner.compute_gradient(batches, {"loss": sum(map(len, shares))}, ranks, 0)
        found.append(([each.grad.clone() for each in learner.parameters], list(events)))
    return found


def share_a_layer_between_reentrant_checkpoints(ranks):
    task, ranks = Chain(), through_sockets(ranks)
    task.apply = lambda layer, hidden: checkpoint(layer, hidden, use_reentrant=True)
    learner = Learner(task, TrainSettings(), 0, ranks.device)
    try:
        learner.compute_gradient([Batch(3, 3)], {"loss": 2}, ranks, 0)
    except UserError as error:
        return str(error)
    return None


def thaw_the_encoder(task, iteration):
    task.begin_iteration = lambda model, now: model.encoder.requires_grad_(now >= iteration)
    return task


def train_with_and_without_a_stop(ranks, corpus, folder):
    """With two examples a step, one of three ranks is idle. The stop is just after a thaw."""
    ranks, schedule = through_sockets(ranks), {"name": "constant", "max_iterations": 2}

    def trainer(name, stop=None):
        task = thaw_the_encoder(toy.make_task(corpus, dropout=0.2), 2)
        return toy.make_trainer(task, folder / name, ranks, schedule, stop, batch_size=2, steps=3)

    assert train_to_the_end(trainer("unbroken"))
    stopped = trainer("resumed", stop := StopRequest())
    stopped.learner.optimizer.register_step_post_hook(
        lambda *_: stop.make() if stopped.state.iteration == 2 else None
    )
    assert not train_to_the_end(stopped)
    assert train_to_the_end(trainer("resumed"))
