"""Muon (Jordan et al., 2024): orthogonalised momentum for weight matrices.

`torch.optim.Muon` takes only matrices, and always works in bfloat16, which most CPUs emulate.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, optim

# The Newton-Schulz polynomial: odd, steep at 0, and keeping values near 1 when iterated.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.7750, 2.0315
_ROUNDS = 4
# The usual root mean square of Adam's update. Matching it lets both share a rate and a decay.
_UPDATE_SIZE = 0.2
_SECOND_BETA, _EPSILON = 0.999, 1e-8


class Muon(optim.Optimizer):
    """Groups that are marked `linear` hold matrices. The others learn by AdamW."""

    def __init__(
        self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype | None = None
    ) -> None:
        """`dtype` is the type to orthogonalise in, by default the weights' own."""
        super().__init__(groups, {"lr": 0.0, "momentum": momentum})
        self._muon = partial(_muon, dtype=dtype)

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            direction = self._muon if group["linear"] else _adam
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                update = direction(weight.grad, self.state[weight], group["momentum"])
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def _muon(
    gradient: Tensor, state: dict[str, Any], momentum: float, dtype: torch.dtype | None
) -> Tensor:
    if not state:
        state.update(mean=torch.zeros_like(gradient))
    ahead = gradient.lerp(state["mean"].lerp_(gradient, 1 - momentum), momentum)
    # Do not update an unused matrix: its decaying momentum would be scaled up to full steps.
    used = gradient.abs().max() > 0
    update = orthogonalised(ahead.to(dtype or ahead.dtype)).to(ahead.dtype)
    return update.mul_(used * (_UPDATE_SIZE * max(gradient.shape) ** 0.5))


def _adam(gradient: Tensor, state: dict[str, Any], momentum: float) -> Tensor:
    if not state:
        state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
    state["step"] += 1
    mean: Tensor = state["mean"].lerp_(gradient, 1 - momentum) / (1 - momentum ** state["step"])
    square = state["square"].lerp_(gradient.square(), 1 - _SECOND_BETA)
    return mean.div_((square / (1 - _SECOND_BETA ** state["step"])).sqrt_().add_(_EPSILON))


def orthogonalised(matrix: Tensor) -> Tensor:
    """Bring a matrix's singular values near 1 by Newton-Schulz iteration, keeping its vectors."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + _EPSILON)
    for _ in range(_ROUNDS):
        square = matrix @ matrix.T
        polynomial = torch.addmm(square, square, square, beta=_CUBIC, alpha=_QUINTIC)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=_LINEAR)
    return matrix
