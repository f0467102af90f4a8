"""Which reduced precision to use, and which kernels to run it with.

Under autocast on a CPU, torch hands some layers to oneDNN without asking whether it has kernels of
that type for this processor. With only AVX2 it has none for an LSTM. Torch's own run anywhere.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

RECURRENT_LAYERS = (nn.RNNBase, nn.RNNCellBase)

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d)
_AUTOCAST = {"bf16": torch.bfloat16, "fp16": torch.float16}


def autocast_type(precision: str, device: torch.device) -> torch.dtype | None:
    """The type that `train.precision` asks for on this device; None for single precision."""
    if precision == "auto":
        return torch.bfloat16 if _has_bfloat16(device) else None
    return _AUTOCAST.get(precision)


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16. Emulation is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_kernels(
    model: nn.Module, precision: str, device: torch.device
) -> Callable[[], AbstractContextManager[None]]:
    """Prepare a model for this precision, and give the context for both of its passes."""
    dtype = autocast_type(precision, device)
    if device.type == "cpu":
        return without_onednn if dtype and onednn_refuses(model, dtype) else nullcontext
    if dtype == torch.bfloat16:
        for layer in model.modules():
            if isinstance(layer, RECURRENT_LAYERS):
                layer.forward = partial(_in_single_precision, device.type, layer.forward)
    return nullcontext if precision == "fp32" else _with_tf32


def _in_single_precision(
    device_type: str, forward: Callable[..., Any], *inputs: Any, **keywords: Any
) -> Any:
    """Keep a recurrent layer out of autocast.

    Under bfloat16, CUDA's autocast still runs cuDNN's recurrent layers in float16, whose gradients
    underflow without a loss scaler. A cell that is called step by step would keep its state in
    bfloat16, whose 8 bits lose small updates. With TF32, both still use tensor cores.
    """
    with torch.autocast(device_type, enabled=False):
        return forward(*_single(inputs), **{key: _single(each) for key, each in keywords.items()})


def _single(given: Any) -> Any:
    if isinstance(given, Tensor | PackedSequence):
        return given.float()
    return tuple(map(_single, given)) if isinstance(given, tuple | list) else given


@contextmanager
def _with_tf32() -> Iterator[None]:
    """Let tensor cores take the products that stay in single precision."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def onednn_refuses(model: nn.Module, dtype: torch.dtype) -> bool:
    """Whether oneDNN fails a training step on a tiny layer of any kind that the model has.

    Torch's own capability checks do not cover the backward pass, which some processors lack.
    """
    with torch.random.fork_rng(devices=[]):
        samples = {
            (nn.LSTM,): nn.LSTM(32, 32),
            _CONVOLUTIONS: nn.Conv1d(32, 32, 3),
            (nn.Linear,): nn.Linear(32, 32),
        }
    for kinds, layer in samples.items():
        if any(isinstance(module, kinds) for module in model.modules()):
            try:
                with torch.autocast("cpu", dtype):
                    output = layer(torch.ones(2, 32, 32))
                output[0].sum().backward()
            except RuntimeError:
                return True
    return False


@contextmanager
def without_onednn() -> Iterator[None]:
    before = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before
