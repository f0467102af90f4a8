"""A model with its optimiser, and one step of training."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from pyspeech.engine.compilation import compile_blocks
from pyspeech.engine.distributed.buckets import GradientBuckets, overlaps
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.inventory import LABELS_KEY
from pyspeech.engine.optimizers import build_optimizer, build_plain_sgd, freeze, start_momentum
from pyspeech.engine.precision import autocast_type, choose_kernels
from pyspeech.engine.prefetch import to_device
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Batch, Task
from pyspeech.errors import UserError, some, suggest

MAX_GRADIENT_NORM = 1e5
_MAX_LOSSES = 16
_SCALARS = 64
"""Room for each loss's total and count, and a flag. A round size keeps the gradients aligned."""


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

    The losses and the checkpoint request are summed with the last bucket of gradients, so the host
    waits for the device once a step.
    """

    def __init__(
        self, task: Task[Batch], settings: TrainSettings, seed: int, device: torch.device
    ) -> None:
        self.task, self.settings, self.device = task, settings, device
        torch.manual_seed(seed)
        with self._enough_memory():
            self.model = task.build_model().to(device)
        self._dtype = autocast_type(settings.precision, device)
        self._kernels = choose_kernels(self.model, settings.precision, device)
        if settings.compile:
            compile_blocks(self.model)
        self._frozen_statistics = freeze(self.model, settings.frozen)
        self.parameters = [p for p in self.model.parameters() if p.requires_grad]
        """All that are ever trained. A task may freeze and thaw them in `begin_iteration`."""
        self.optimizer = build_optimizer(self.model, settings)
        # Plain SGD has no state, so checkpoints have the same form before and after the switch.
        self._plain_sgd = build_plain_sgd(self.model, settings)
        self.scaler = torch.GradScaler(device.type, enabled=settings.precision == "fp16")
        self._buckets = GradientBuckets([], _SCALARS, device)
        self.begin(1)
        # The scaler starts on first use, and an idle rank has none.
        self.scaler.scale(self._checkpoint_due)

    def begin(self, iteration: int) -> None:
        """Get ready to train, with the loss weights, noise and optimiser of this iteration."""
        settings = self.settings
        self.task.begin_iteration(self.model, iteration)
        self._choose_trained()
        self.model.train()
        for module in self._frozen_statistics:
            module.eval()
        curves = settings.loss_weights.items()
        chosen = {name: _interpolate(curve, iteration) for name, curve in curves}
        self._loss_weights = {**self.task.loss_weights(), **chosen}
        self._noise = settings.weight_noise if iteration >= settings.weight_noise_from else 0.0
        self._switched = settings.sgd_from is not None and iteration >= settings.sgd_from

    def _choose_trained(self) -> None:
        """Make buckets for the parameters that learn now. The optimiser passes over the others."""
        freeze(self.model, self.settings.frozen)
        known = set(self.parameters)
        named = self.model.named_parameters()
        if late := [name for name, each in named if each.requires_grad and each not in known]:
            raise UserError(
                f"the task thaws {some(late)}, which the optimiser lacks. To train a part from a "
                "later iteration, freeze it in begin_iteration() and not in build_model()"
            )
        trained = [parameter for parameter in self.parameters if parameter.requires_grad]
        start_momentum(self.optimizer, trained)
        if set(trained) == set(self._buckets.parameters):
            return
        self.model.zero_grad()
        with self._enough_memory():
            self._buckets = GradientBuckets(trained, _SCALARS, self.device)
        self._totals, self._counts, self._checkpoint_due, _ = self._buckets.scalars.tensor_split(
            [_MAX_LOSSES, 2 * _MAX_LOSSES, 2 * _MAX_LOSSES + 1]
        )

    @contextmanager
    def _enough_memory(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            frames, in_single = self.settings.max_frames, self.settings.precision == "fp32"
            raise UserError(
                f"the GPU {self.device} ran out of memory, with train.max_frames at {frames}. "
                f"Run again with --set train.max_frames={max(1, frames // 2)}, which splits each "
                "batch into more passes, and resumes. If one utterance is too much, cut the "
                f"longest{', set train.precision=auto' if in_single else ''} or use a smaller model"
            ) from None

    @contextmanager
    def weight_noise(self, seed: int) -> Iterator[None]:
        """Add this iteration's weight noise for a block, then restore the weights exactly."""
        if not self._noise:
            yield
            return
        random = torch.Generator(self.device).manual_seed(seed)
        weights = [parameter.detach() for parameter in self._buckets.parameters]
        with self._enough_memory():
            clean = [weight.clone() for weight in weights]
        for weight in weights:
            weight += torch.empty_like(weight).normal_(std=self._noise, generator=random)
        yield
        for weight, original in zip(weights, clean, strict=True):
            weight.copy_(original)

    @contextmanager
    def autocast(self) -> Iterator[None]:
        enabled = self._dtype is not None
        autocast = torch.autocast(self.device.type, self._dtype, enabled=enabled)
        with self._enough_memory(), self._kernels(), autocast:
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
        buckets = self._buckets
        buckets.clear()
        for batch, sends in _with_last_marked(batches, overlaps(ranks)):
            self._accumulate(batch, counts, buckets.sending() if sends else nullcontext())
        self._checkpoint_due.fill_(checkpoint_due)
        if ranks.size > 1 or self.device.type != "cpu":
            buckets.finish(ranks)
            self._gradient_tensors = [buckets.gradient]
        else:  # A single CPU process has nothing to send, and no kernel launches to save.
            self._gradient_tensors = buckets.fill_gaps()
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

    def _accumulate(
        self, batch: Batch, counts: Mapping[str, int], around_backward: AbstractContextManager[None]
    ) -> None:
        with self.autocast():
            losses = self.task.losses(self.model, to_device(batch, self.device))
        means = []
        for index, (name, count) in enumerate(counts.items()):
            self._totals[index] += losses[name].total.detach()
            self._counts[index] += losses[name].count
            means.append(self._loss_weights.get(name, 1.0) * losses[name].total / max(count, 1))
        with self._enough_memory(), self._kernels(), around_backward:
            self.scaler.scale(torch.stack(means).sum()).backward()

    def try_batch(self, batch: Batch, counts: Mapping[str, int]) -> None:
        """See that a micro-batch fits into memory. The model is left as it was."""
        with self._enough_memory():
            statistics = {name: each.clone() for name, each in self.model.named_buffers()}
            # In training there are also an earlier micro-batch's gradients, and the moments that
            # the optimiser makes at its first step.
            copies = 1 if self.optimizer.state else 3
            reserved = [torch.empty_like(self._buckets.gradient) for _ in range(copies)]
        self._buckets.clear()
        self._accumulate(batch, counts, nullcontext())
        self._buckets.clear()
        del reserved
        for name, before in statistics.items():
            self.model.get_buffer(name).copy_(before)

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
            for parameter in self.parameters:
                if not parameter.requires_grad:  # Frozen for now, so no decay or moment may change.
                    parameter.grad = None
            optimizer = self._plain_sgd if self._switched else self.optimizer
            # Set at every step: restoring the optimiser also restores an old rate.
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group["rate_factor"]
                if "nesterov" in group and group["momentum"]:
                    group["nesterov"] = stale or self.settings.optimizer == "nesterov"
            with self._enough_memory():
                optimizer.step()
        self.scaler.update()

    def state(self) -> dict[str, Any]:
        parts: dict[str, Any] = {
            "model": self.model,
            "optimizer": self.optimizer,
            "scaler": self.scaler,
        }
        state = {name: part.state_dict() for name, part in parts.items()}
        if inventory := self.task.output_inventory:
            state[LABELS_KEY] = list(inventory.labels)
        return state

    def restore(self, state: Mapping[str, Any]) -> None:
        """The state may be from any device, and from a run in any precision."""
        load_weights(self.model, state["model"])
        with self._enough_memory():
            self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])


def _with_last_marked(batches: Iterable[Batch], wanted: bool) -> Iterator[tuple[Batch, bool]]:
    """Each batch, and whether it is the last. That takes a look ahead, so only if it is wanted."""
    if not wanted:
        return zip(batches, itertools.repeat(False))
    pairs: Iterator[tuple[Any, Any]] = itertools.pairwise(itertools.chain(batches, [None]))
    return ((batch, following is None) for batch, following in pairs)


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
