"""Lattice-free MMI (Povey et al., 2016) on chunks of aligned frames.

The numerator holds the chunk's own states, each boundary free to move by a few frames. The
denominator holds every sequence of states, weighted by a bigram of the training alignments.
As in the decoding graph, staying in a state costs nothing.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

_LEAK = 0.01
"""The weight of the unigram in the bigram, which keeps every sequence possible."""
_LOWEST_SCORE = -50.0
"""Relative to a frame's best state. It keeps the denominator within float32."""

Step = Callable[[Tensor], Tensor]


@dataclass(frozen=True, eq=False)
class Denominator:
    """Going from state i to state j weighs `arcs[i, j] + _LEAK * unigram[j]`."""

    unigram: Tensor  # (states,)
    arcs: Tensor  # (states, states), sparse
    reversed_arcs: Tensor  # its transpose
    keys: Tensor  # (arcs,) i * states + j, ascending

    @classmethod
    def estimate(
        cls,
        alignments: Iterable[NDArray[np.int32]],
        states: int,
        device: torch.device | str = "cpu",
    ) -> Self:
        visits, pairs = np.ones(states), Counter(dict.fromkeys(range(0, states**2, states + 1), 0))
        for row in alignments:
            run = row[np.diff(row, prepend=-1) != 0].astype(np.int64)
            np.add.at(visits, run, 1)
            pairs.update((run[:-1] * states + run[1:]).tolist())
        unigram = visits / visits.sum()
        keys, counts = np.array(sorted(pairs.items())).T.copy()
        sources, targets = np.divmod(keys, states)
        totals = np.bincount(sources, counts).clip(1)
        weights = np.where(
            sources == targets, 1 - _LEAK * unigram[targets], (1 - _LEAK) * counts / totals[sources]
        )
        places = torch.from_numpy(np.stack([sources, targets]))
        with warnings.catch_warnings(action="ignore"):  # torch calls CSR tensors a beta.
            arcs = torch.sparse_coo_tensor(places, weights, (states, states), dtype=torch.float32)
            onward, back = (each.to_sparse_csr().to(device) for each in (arcs, arcs.t()))
        return cls(
            torch.from_numpy(unigram).float().to(device),
            onward,
            back,
            torch.from_numpy(keys).to(device),
        )

    def log_weights(self, labels: Tensor) -> Tensor:
        """The log weight of each row of (batch, frames) states as a path."""
        keys = labels[:, :-1] * len(self.unigram) + labels[:, 1:]
        places = torch.searchsorted(self.keys, keys)  # The last loop has the highest key of all.
        seen = self.arcs.values()[places] * (self.keys[places] == keys)
        steps = seen + _LEAK * self.unigram[labels[:, 1:]]
        return self.unigram[labels[:, 0]].log() + steps.log().sum(1)

    def occupancies(self, scores: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
        """Sum over all paths. Give the log totals, and each state's share of each frame."""
        best = scores.amax(-1, keepdim=True)
        likelihoods = (scores - best).clamp_(min=_LOWEST_SCORE).exp_()
        leak = _LEAK * self.unigram[:, None]
        totals, shares = _forward_backward(
            likelihoods,
            real,
            self.unigram[:, None],
            # What arrives sums to 1, so the leak needs no product.
            lambda alpha: (self.reversed_arcs @ alpha).add_(leak),
            lambda beta: (self.arcs @ beta).add_(leak.T @ beta),
        )
        return totals + (best[..., 0] * real).sum(1), shares


def loss(
    scores: Tensor, labels: Tensor, denominator: Denominator, tolerance: int, boost: float = 0.0
) -> Tensor:
    """Minus the log posterior of each chunk's states, summed over the batch.

    `scores` are scaled log-likelihoods, (batch, frames, states). `labels` are (batch, frames), and
    negative at the padding that ends a row. A boundary may move by `tolerance` frames. `boost`
    lowers each frame's own state in the denominator, for a margin (Povey et al., 2008).
    """
    with torch.autocast(scores.device.type, enabled=False):
        given = scores.float(), labels, denominator, tolerance, boost
        total: Tensor = _Mmi.apply(*given)
    return total


def in_chunks(scores: Tensor, labels: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Cut each row's labelled frames into rows of at most `length`, padded at the end.

    The numerator's size grows with the square of a row's length.
    """
    # On the host, since each row's length would otherwise be a wait for the device.
    rows = zip(torch.arange(labels.numel()).view(labels.shape), labels.cpu() >= 0, strict=True)
    chunks = [chunk for row, real in rows for chunk in row[real].split(length)]
    chosen = pad_sequence(chunks, batch_first=True, padding_value=-1).to(labels.device)
    return scores.flatten(0, 1)[chosen], labels.flatten()[chosen].masked_fill(chosen < 0, -1)


class _Mmi(torch.autograd.Function):
    """The gradient is the denominator's occupancy less the numerator's."""

    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, labels: Tensor, graph: Denominator, tolerance: int, boost: float
    ) -> Tensor:
        real = labels >= 0
        last = labels.gather(1, real.sum(1, keepdim=True) - 1)
        labels = torch.where(real, labels, last)
        own = labels[..., None]
        rivals = scores.scatter_add(2, own, scores.new_full(own.shape, -boost)) if boost else scores
        everything, gradient = graph.occupancies(rivals, real)
        reference, states, shares = _numerator(scores, labels, real, tolerance)
        ctx.save_for_backward(gradient.scatter_add_(2, states, -shares))
        return (everything - reference - graph.log_weights(labels)).sum()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return outer * ctx.saved_tensors[0], None, None, None, None


def _numerator(
    scores: Tensor, labels: Tensor, real: Tensor, tolerance: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Sum over the timings of each row's runs of one state.

    Give the log totals, and as (batch, frames, runs) each run's state and its share of each frame.
    """
    batch, frames = labels.shape
    run = F.pad((labels[:, 1:] != labels[:, :-1]).cumsum(1), (1, 0))
    runs = torch.arange(int(run.max()) + 1, device=labels.device)
    states = labels.new_zeros(batch, len(runs)).scatter_(1, run, labels)
    states = states[:, None].expand(-1, frames, -1)
    times = torch.arange(frames, device=labels.device)
    earliest = run[:, (times - tolerance).clamp(min=0)]
    latest = run[:, (times + tolerance).clamp(max=frames - 1)]
    # The last run must be reached by the last real frame.
    frames_left = (real.sum(1, keepdim=True) - 1 - times).clamp(min=0)
    earliest = earliest.maximum(run[:, -1:] - frames_left)
    allowed = (runs >= earliest[..., None]) & (runs <= latest[..., None])
    chosen = scores.gather(2, states).double().masked_fill_(~allowed, -torch.inf)
    best = chosen.amax(-1, keepdim=True)
    totals, shares = _forward_backward(
        (chosen - best).exp_(),
        real,
        (runs == 0).double()[:, None],
        lambda alpha: alpha + F.pad(alpha[:-1], (0, 0, 1, 0)),
        lambda beta: beta + F.pad(beta[1:], (0, 0, 0, 1)),
    )
    return (totals + (best[..., 0] * real).sum(1)).float(), states, shares.float()


def _forward_backward(
    likelihoods: Tensor, real: Tensor, initial: Tensor, onward: Step, back: Step
) -> tuple[Tensor, Tensor]:
    """Rabiner's scaled recursions over (batch, frames, nodes), in which any node may be the last.

    `onward` and `back` carry (nodes, batch) weights over the arcs. Give each row's log total, and
    the nodes' shares of each frame, which are 0 at padding.
    """
    emitted = likelihoods.permute(1, 2, 0).contiguous()
    alphas, sums = torch.empty_like(emitted), emitted.new_empty(len(emitted), len(real))
    for frame, row in enumerate(emitted):
        alpha = torch.mul(onward(alphas[frame - 1]) if frame else initial, row, out=alphas[frame])
        alpha.div_(torch.sum(alpha, 0, out=sums[frame]))
    emitted.div_(sums[:, None])
    beta, shortest = torch.ones_like(alphas[0]), int(real.sum(1).min())
    for frame in range(len(emitted) - 1, 0, -1):
        beta = back(beta * emitted[frame])
        if frame >= shortest:
            beta.masked_fill_(~real[:, frame], 1)
        alphas[frame - 1].mul_(beta)
    shares = alphas.permute(2, 0, 1).contiguous().mul_(real[..., None])
    return (sums.log().T * real).sum(1), shares
