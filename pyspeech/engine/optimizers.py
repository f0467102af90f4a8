"""Optimisers, frozen parameters and per-module learning rates."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import torch
from torch import nn, optim

from pyspeech.engine.muon import Muon
from pyspeech.engine.precision import autocast_type
from pyspeech.engine.settings import TrainSettings
from pyspeech.errors import UserError, suggest


def freeze(model: nn.Module, parts: Collection[str]) -> list[nn.Module]:
    """Freeze the named submodules. Return the modules in them that keep running statistics."""
    _check_parts(model, parts, "train.frozen")
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if _innermost(parts, name):
            parameter.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise UserError("train.frozen: no part of the model is left to train")
    return [
        module
        for name, module in model.named_modules()
        if _innermost(parts, name) and getattr(module, "track_running_stats", False)
    ]


def build_optimizer(model: nn.Module, settings: TrainSettings) -> optim.Optimizer:
    """Each group carries its `rate_factor`. The learner sets the rates at every step."""
    groups, momentum = _groups(model, settings), settings.momentum
    match settings.optimizer:
        case "sgd" | "nesterov" as name:
            return optim.SGD(groups, momentum=momentum, nesterov=name == "nesterov", fused=True)
        case "adam":
            return optim.Adam(groups, betas=(momentum, 0.999), fused=True)
        case "adamw":
            return optim.AdamW(groups, betas=(momentum, 0.999), fused=True)
        case "muon":
            device = next(model.parameters()).device
            fast = (
                autocast_type("auto", device)
                if settings.precision not in ("fp32", "tf32")
                else None
            )
            return Muon(groups, momentum, fast)
        case "radam":
            return optim.RAdam(groups, betas=(momentum, 0.999))
        case "rmsprop":
            return optim.RMSprop(groups, momentum=momentum)


def build_plain_sgd(model: nn.Module, settings: TrainSettings) -> optim.Optimizer:
    return optim.SGD(_groups(model, settings), fused=True)


def start_momentum(optimizer: optim.Optimizer, parameters: Iterable[nn.Parameter]) -> None:
    """For parameters that have just thawed: fused SGD needs a momentum for all, or for none."""
    if isinstance(optimizer, optim.SGD) and any(
        "momentum_buffer" in state for state in optimizer.state.values()
    ):
        for parameter in parameters:
            if "momentum_buffer" not in (state := optimizer.state[parameter]):
                state["momentum_buffer"] = torch.zeros_like(parameter)


def _groups(model: nn.Module, settings: TrainSettings) -> list[dict[str, Any]]:
    factors = settings.rate_factors
    _check_parts(model, factors, "train.rate_factors")
    linear = {module.weight for module in model.modules() if isinstance(module, nn.Linear)}
    groups: dict[tuple[float, float, bool], list[nn.Parameter]] = defaultdict(list)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            # Biases and normalisation gains are not decayed.
            decay = settings.weight_decay if parameter.ndim > 1 else 0.0
            factor = factors.get(_innermost(factors, name), 1.0)
            groups[factor, decay, parameter in linear].append(parameter)
    return [
        {"params": members, "rate_factor": factor, "weight_decay": decay, "linear": is_linear}
        for (factor, decay, is_linear), members in groups.items()
    ]


def _prefixes(name: str) -> list[str]:
    """`a.b.c`, `a.b`, `a`: whole words, so that `layers.1` does not hold `layers.10`."""
    return [name.rsplit(".", cuts)[0] for cuts in range(name.count(".") + 1)]


def _innermost(parts: Collection[str], name: str) -> str:
    """The smallest of the parts that holds `name`; empty if none does."""
    return next((prefix for prefix in _prefixes(name) if prefix in parts), "")


def _check_parts(model: nn.Module, parts: Iterable[str], setting: str) -> None:
    known = {prefix for name, _ in model.named_parameters() for prefix in _prefixes(name)}
    for part in parts:
        if part not in known:
            raise UserError(f"{setting}: the model has no {part}; {suggest(part, known)}")
