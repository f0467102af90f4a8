"""Summing gradients over ranks in fixed buckets, while the backward pass runs.

`DistributedDataParallel` does this too, but cannot be used. It regroups its buckets after the first
step, so a resumed run would round its sums differently. It also needs every rank to call the
model's `forward`, whereas a rank may have no examples, and a task may call the model's parts.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.errors import UserError

BUCKET_VALUES = 25 * 2**20 // 4
"""A bucket is closed once it holds 25 MB, which is `DistributedDataParallel`'s default."""


def overlaps(ranks: Ranks) -> bool:
    """Whether to sum during the backward pass. Shared memory would need the same cores for it."""
    return ranks.size > 1 and ranks.shared_rows is None


@dataclass(frozen=True)
class _Bucket:
    parameters: Sequence[nn.Parameter]
    places: Sequence[Tensor]
    """Each parameter's part of `values`."""
    values: Tensor

    def fill(self) -> None:
        """Move the gradients here in one operation. A parameter that has none gets zeros."""
        pairs = list(zip(self.parameters, self.places, strict=True))
        found = [(place, each.grad.to_dense()) for each, place in pairs if each.grad is not None]
        if len(found) < len(pairs):
            self.values.zero_()
        if found:
            torch._foreach_copy_([place for place, _ in found], [grad for _, grad in found])
        for parameter, place in pairs:
            parameter.grad = place


class GradientBuckets:
    """One flat buffer for the gradients of some parameters, and for a few `scalars` before them.

    The buckets follow from the parameters' sizes alone. Every rank sends them in the same order,
    last layers first, whether it has gradients for all of them, some or none.
    """

    def __init__(
        self, parameters: Sequence[nn.Parameter], scalars: int, device: torch.device
    ) -> None:
        sizes = [parameter.numel() for parameter in parameters]
        self._buffer = torch.zeros(scalars + sum(sizes), device=device)
        self.scalars, self.gradient = self._buffer.split([scalars, sum(sizes)])
        self.parameters = parameters
        self._buckets: list[_Bucket] = []
        end = len(self.gradient)
        for members in _group(parameters):
            own = [parameter.numel() for parameter in members]
            values = self.gradient[end - sum(own) : end]
            places = [x.view_as(each) for x, each in zip(values.split(own), members, strict=True)]
            self._buckets.append(_Bucket(members, places, values))
            end -= sum(own)
        self._awaited: list[set[Tensor]] = []
        """For each bucket, the parameters that the backward pass has yet to reach."""
        self._sent: list[Any] = []
        """The all-reduce of each bucket that is on its way."""

    def clear(self) -> None:
        """Begin a step. With no gradient to add to, autograd hands over its own, and saves work."""
        self._sent = []
        self.scalars.zero_()
        for parameter in self.parameters:
            parameter.grad = None

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Around a step's last backward pass: start each bucket's sum as soon as it is complete.

        The bucket of the first layers ends with the pass, so `finish` sends it with the scalars.
        """
        self._awaited = [set(bucket.parameters) for bucket in self._buckets]
        hooks = [
            parameter.register_post_accumulate_grad_hook(partial(self._note, number))
            for number, bucket in enumerate(self._buckets[:-1])
            for parameter in bucket.parameters
        ]
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()

    def _note(self, number: int, parameter: Tensor) -> None:
        if number < len(self._sent):
            raise UserError(
                "a parameter got a second gradient in one backward pass, after its first was sent "
                "to the other ranks; give torch.utils.checkpoint use_reentrant=False"
            )
        self._awaited[number].discard(parameter)
        while not self._awaited[len(self._sent)]:
            self._send_next()

    def _send_next(self) -> None:
        bucket = self._buckets[len(self._sent)]
        bucket.fill()
        self._sent.append(dist.all_reduce(bucket.values, async_op=True))

    def finish(self, ranks: Ranks) -> None:
        """Send what is left, and wait. Each `grad` is then a view of the sum over all ranks."""
        while overlaps(ranks) and len(self._sent) < len(self._buckets) - 1:
            self._send_next()
        left = self._buckets[len(self._sent) :]
        for bucket in left:
            bucket.fill()
        ranks.all_reduce(self._buffer[: len(self.scalars) + sum(len(x.values) for x in left)])
        for all_reduce in self._sent:
            all_reduce.wait()

    def fill_gaps(self) -> list[Tensor]:
        """In place of `finish`, for a lone rank: give all parameters dense gradients, unmoved."""
        gradients = []
        for bucket in self._buckets[::-1]:
            for parameter, place in zip(bucket.parameters, bucket.places, strict=True):
                found = place.zero_() if parameter.grad is None else parameter.grad.to_dense()
                parameter.grad = found
                gradients.append(found)
        return gradients


def _group(parameters: Sequence[nn.Parameter]) -> Iterator[Sequence[nn.Parameter]]:
    """Runs of consecutive parameters, from the last run to the first."""
    end, values = len(parameters), 0
    for start in reversed(range(end)):
        values += parameters[start].numel()
        if values >= BUCKET_VALUES or start == 0:
            yield parameters[start:end]
            end, values = start, 0
