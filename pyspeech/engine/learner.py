"""A model with its optimiser, and one step of training."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.inventory import LABELS_KEY
from pyspeech.engine.optimizers import build_optimizer, build_plain_sgd, freeze
from pyspeech.engine.precision import autocast_type, onednn_refuses, without_onednn
from pyspeech.engine.prefetch import to_device
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Batch, Task
from pyspeech.errors import UserError, some, suggest

MAX_GRADIENT_NORM = 1e5
_MAX_LOSSES = 16


@dataclass(frozen=True)
class Gradient:
    """A summary of the gradient that a learner holds. It is the same on all ranks."""

    losses: Mapping[str, float]
    """Each loss, summed over the whole step."""
    norm: float
    checkpoint_due: bool
    """Whether any rank asked for a checkpoint after this step."""

    @property
    def is_usable(self) -> bool:
        return self.norm <= MAX_GRADIENT_NORM and all(map(math.isfinite, self.losses.values()))


class Learner(Generic[Batch]):
    """Computes gradients and applies them.

    One flat buffer holds the gradients, the losses and the checkpoint request, so a step costs one
    all-reduce and one device-to-host copy. `DistributedDataParallel` is not used because it
    regroups its buckets after the first step: sums would be rounded differently in a resumed run.
    It also needs a forward pass from ranks that have no examples.
    """

    def __init__(
        self, task: Task[Batch], settings: TrainSettings, seed: int, device: torch.device
    ) -> None:
        self.task, self.settings, self.device = task, settings, device
        torch.manual_seed(seed)
        self.model = task.build_model().to(device)
        self._dtype = autocast_type(settings.precision, device)
        refused = self._dtype and device.type == "cpu" and onednn_refuses(self.model, self._dtype)
        self._kernels = without_onednn if refused else nullcontext
        if settings.compile:
            self.model.compile()
        self._frozen_statistics = freeze(self.model, settings.frozen)
        self.parameters = [p for p in self.model.parameters() if p.requires_grad]
        self.optimizer = build_optimizer(self.model, settings)
        # Plain SGD has no state, so checkpoints have the same form before and after the switch.
        self._plain_sgd = build_plain_sgd(self.model, settings)
        self.scaler = torch.GradScaler(device.type, enabled=settings.precision == "fp16")

        sizes = [parameter.numel() for parameter in self.parameters]
        self._buffer = torch.zeros(sum(sizes) + 2 * _MAX_LOSSES + 1, device=device)
        self._gradient, self._totals, self._counts, self._checkpoint_due = self._buffer.split(
            [sum(sizes), _MAX_LOSSES, _MAX_LOSSES, 1]
        )
        parts = zip(self._gradient.split(sizes), self.parameters, strict=True)
        self._gradient_views = [part.view_as(parameter) for part, parameter in parts]
        self._collect()
        self.scaler.scale(
            self._checkpoint_due
        )  # The scaler starts on first use; an idle rank has none.
        self.begin(1)

    def begin(self, iteration: int) -> None:
        """Get ready to train, with the loss weights, noise and optimiser of this iteration."""
        settings = self.settings
        self.task.begin_iteration(self.model, iteration)
        self.model.train()
        for module in self._frozen_statistics:
            module.eval()
        curves = settings.loss_weights.items()
        chosen = {name: _interpolate(curve, iteration) for name, curve in curves}
        self._loss_weights = {**self.task.loss_weights(), **chosen}
        self._noise = settings.weight_noise if iteration >= settings.weight_noise_from else 0.0
        self._switched = settings.sgd_from is not None and iteration >= settings.sgd_from

    @contextmanager
    def weight_noise(self, seed: int) -> Iterator[None]:
        """Add this iteration's weight noise for a block, then restore the weights exactly."""
        if not self._noise:
            yield
            return
        random = torch.Generator(self.device).manual_seed(seed)
        weights = [parameter.detach() for parameter in self.parameters]
        clean = [weight.clone() for weight in weights]
        for weight in weights:
            weight += torch.empty_like(weight).normal_(std=self._noise, generator=random)
        yield
        for weight, original in zip(weights, clean, strict=True):
            weight.copy_(original)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        enabled = self._dtype is not None
        with self._kernels(), torch.autocast(self.device.type, self._dtype, enabled=enabled):
            yield

    def compute_gradient(
        self,
        batches: Iterable[Batch],
        counts: Mapping[str, int],
        ranks: Ranks,
        seed: int,
        checkpoint_due: bool = False,
    ) -> Gradient:
        """Take the gradient of a step, given this rank's micro-batches and the global counts."""
        for name in self.settings.loss_weights:
            if name not in counts:
                raise UserError(
                    f"train.loss_weights: this task has no {name}; {suggest(name, counts)}"
                )
        self._seed_dropout(seed)
        self._buffer[len(self._gradient) :].zero_()
        for parameter in self.parameters:
            parameter.grad = None
        for batch in batches:
            self._accumulate(to_device(batch, self.device), counts)
        # A single CPU process skips the buffer: it has nothing to send and no kernel launches to
        # save.
        self._collect(into_buffer=ranks.size > 1 or self.device.type != "cpu")
        self._checkpoint_due.fill_(checkpoint_due)
        ranks.all_reduce(self._buffer)
        self.scaler.unscale_(self.optimizer)
        flat = map(Tensor.flatten, self._gradient_tensors)
        squares = torch.stack([each.dot(each) for each in flat])  # faster than norm()
        norm = squares.sum(0, keepdim=True).sqrt()
        known = [
            norm,
            self._checkpoint_due,
            self._totals[: len(counts)],
            self._counts[: len(counts)],
        ]
        size, checkpoint_requests, *sums = torch.cat(known).tolist()
        totals, found = sums[: len(counts)], sums[len(counts) :]
        if not all(
            math.isclose(*pair, rel_tol=1e-5) for pair in zip(found, counts.values(), strict=True)
        ):
            raise ValueError(f"the task's counts() gave {dict(counts)}, but its losses() {found}")
        return Gradient(dict(zip(counts, totals, strict=True)), size, checkpoint_requests > 0)

    def _accumulate(self, batch: Batch, counts: Mapping[str, int]) -> None:
        with self.autocast():
            losses = self.task.losses(self.model, batch)
        means = []
        for index, (name, count) in enumerate(counts.items()):
            self._totals[index] += losses[name].total.detach()
            self._counts[index] += losses[name].count
            means.append(self._loss_weights.get(name, 1.0) * losses[name].total / max(count, 1))
        with self._kernels():
            self.scaler.scale(torch.stack(means).sum()).backward()

    def _collect(self, into_buffer: bool = True) -> None:
        """Give every parameter a dense gradient, and note the tensors that hold them all.

        Copying into the buffer is cheaper than adding to zeros there.
        """
        gradients = []
        for parameter, place in zip(self.parameters, self._gradient_views, strict=True):
            found = place.zero_() if parameter.grad is None else parameter.grad.to_dense()
            parameter.grad = place.copy_(found) if into_buffer else found
            gradients.append(found)
        self._gradient_tensors = [self._gradient] if into_buffer else gradients

    def _seed_dropout(self, seed: int) -> None:
        """Seed each step afresh, so that a checkpoint needs no generator state."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def apply(self, gradient: Gradient, learning_rate: float, stale: bool = False) -> None:
        """Update the model, unless the gradient is unusable.

        With momentum, `stale` gradients cause oscillation. Nesterov momentum in each worker
        counters this, by keeping the weights at the look-ahead position (DANA-Slim: Hakimi et al.,
        2019).
        """
        if gradient.is_usable:
            limit = self.settings.clip_norm
            if limit is not None and gradient.norm > limit:
                for tensor in self._gradient_tensors:
                    tensor.mul_(limit / gradient.norm)
            optimizer = self._plain_sgd if self._switched else self.optimizer
            # Set at every step: restoring the optimiser also restores an old rate.
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group["rate_factor"]
                if "nesterov" in group and group["momentum"]:
                    group["nesterov"] = stale or self.settings.optimizer == "nesterov"
            optimizer.step()
        self.scaler.update()

    def state(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        if inventory := self.task.output_inventory:
            state[LABELS_KEY] = list(inventory.labels)
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        for name, part in self._parts().items():
            if name == "model":
                load_weights(part, state[name])
            else:
                part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"model": self.model, "optimizer": self.optimizer, "scaler": self.scaler}


def load_weights(model: torch.nn.Module, weights: Mapping[str, Tensor]) -> None:
    shapes = [{(k, v.shape) for k, v in each.items()} for each in (model.state_dict(), weights)]
    if unlike := sorted({name for name, _ in shapes[0] ^ shapes[1]}):
        raise UserError(
            f"the saved weights do not fit the model as its code now builds it: {some(unlike)}. "
            "Undo the change, or give --retrain true"
        )
    model.load_state_dict(weights)


def _interpolate(curve: Mapping[int, float], iteration: int) -> float:
    iterations = sorted(curve)
    return float(np.interp(iteration, iterations, [curve[known] for known in iterations]))
