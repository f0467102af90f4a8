"""Which reduced precision to use, and how to run it on a CPU.

Under autocast, torch hands some layers to oneDNN without asking whether it has kernels of that type
for this processor. With only AVX2 it has none for an LSTM. Torch's own kernels run anywhere.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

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
