"""A pretend GPU for a CPU build of torch 2.13: real values, CUDA's device and autocast rules.

    with pretend_gpu.active() as counts:   # counts.ops, counts.names, counts.waits
        train(..., Ranks(device=pretend_gpu.DEVICE))

Importing it registers a PrivateUse1 backend for good, so use a process of its own.
It cannot see NCCL, pinning, streams, memory, real cuDNN, or code under `device.type == "cuda"`.
"""

import re
import traceback
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.utils import backend_registration as registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten


class _Backend(registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]


registration._setup_privateuseone_for_python_backend("pretend", _Backend())
DEVICE = torch.device("pretend", 0)
counts = SimpleNamespace(ops=0, names=Counter(), waits=Counter(), quiet=False)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        # A sparse tensor passes for a dense one, until an operation unwraps it.
        layout = (host.stride(), host.storage_offset()) if host.layout == torch.strided else ()
        self = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, *layout, dtype=host.dtype, device=DEVICE
        )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, args, kwargs or {})

    def tolist(self):
        return self.detach().cpu().tolist()

    def __reduce_ex__(self, protocol):  # as if read back with map_location="cpu"
        return self.host.__reduce_ex__(protocol)

    def __repr__(self):
        return f"OnDevice({self.host})"


_RECURRENT = (aten.lstm.input, aten.gru.input, aten.lstm_cell.default)
_COPIES = {aten.copy_, aten._to_copy}
_MAY_MIX = {*_COPIES, aten._ctc_loss, aten._ctc_loss_backward}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_WAITING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._ctc_loss}


def _wait(op):
    if not counts.quiet:
        stack = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(None))
        ours = (f"{file.split('/pyspeech/')[-1]}:{n}" for file, n in stack if "/pyspeech/" in file)
        where = next(ours, "?")
        counts.waits[f"{where} {op.__name__}"] += 1


def _run(op, args, kwargs):
    packet, target = op.overloadpacket, kwargs.get("device")
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    ours = [x for x in tensors if isinstance(x, OnDevice)]
    if not ours and (target is None or target.type != DEVICE.type):
        return op(*args, **kwargs)
    if op not in _RECURRENT and op.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    ):
        with _Mode():  # Inference mode hands over whole composites.
            return op.decompose(*args, **kwargs)
    strays = [x for x in tensors if not isinstance(x, OnDevice) and x.dim()]
    if packet in _INDEXING and isinstance(args[0], OnDevice):
        strays = [x for x in strays if not any(x is index for index in args[1])]
    elif (
        op._schema.is_mutable
        and isinstance(args[0], torch.Tensor)
        and not isinstance(args[0], OnDevice)
    ):
        strays.append(args[0])
    if ours and strays and packet not in _MAY_MIX:
        raise RuntimeError(f"{op}: expected all tensors to be on the same device")
    if packet is aten.copy_:
        stays = isinstance(args[0], OnDevice)
        crosses = stays != isinstance(args[1], OnDevice)
    else:
        stays = target is None or target.type == DEVICE.type
        crosses = packet is aten._to_copy and stays != bool(ours)
    if packet in _WAITING or (crosses and not kwargs.get("non_blocking")):
        _wait(op)
    if not (op.is_view or counts.quiet or "empty" in op.__name__):
        counts.ops += 1
        counts.names[packet.__name__] += 1
    if target is not None:
        kwargs = {**kwargs, "device": torch.device("cpu")}
    same = {id(x.host): x for x in ours} if op._schema.is_mutable else {}
    args, kwargs = tree_map_only(OnDevice, lambda x: x.host, (args, kwargs))
    result = op(*args, **kwargs)
    if not stays:
        return result
    with torch.inference_mode(
        op.is_view and ours[0].is_inference() if op.is_view else torch.is_inference_mode_enabled()
    ):
        return tree_map_only(
            torch.Tensor, lambda x: same[id(x)] if id(x) in same else OnDevice(x), result
        )


class _Mode(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return _run(op, args, kwargs or {})


# CUDA's autocast, from the lists in torch's own header.
_header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
_NO_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
_everything, _aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")


def _listed(name):
    body = re.search(rf"#define AT_FORALL_{name}\(_\)(.*?)\n\n", _header, re.S)[1]
    return [(a, b) for a, b in re.findall(r"_\((\w+)(?:, (\w+))?\)", body) if b != "deprecated"]


def _cast(tree, dtype):
    def eligible(x):
        return isinstance(x, OnDevice) and x.is_floating_point() and x.dtype != torch.float64

    return tree_map(lambda x: x.to(dtype) if eligible(x) else x, tree)


def _autocast(name, overload, choose):
    op = getattr(getattr(aten, name), overload or "default")

    def kernel(*args, **kwargs):
        with torch._C._ExcludeDispatchKeyGuard(_NO_AUTOCAST):
            return op(*_cast(args, choose(args)), **kwargs)

    _aten.impl(op, kernel, "AutocastPrivateUse1")


def _low(args):
    return torch.get_autocast_dtype("pretend")


def _widest(args):
    return (
        torch.float32 if any(getattr(x, "dtype", 0) == torch.float32 for x in args) else _low(args)
    )


for _list, _choose in (
    ("LOWER_PRECISION_FP", _low),
    ("FP32", lambda _: torch.float32),
    ("FP32_SET_OPT_DTYPE", lambda _: torch.float32),
    ("PROMOTE", _widest),
):
    for _name, _overload in _listed(_list):
        _autocast(_name, _overload, _choose)
for _name in ("lstm", "gru"):  # cudnn/AutocastRNN.cpp: float16, whatever was asked for.
    _autocast(_name, "input", lambda _: torch.float16)


def _fused_on_host(op):
    """Recurrent layers have fused GPU kernels only. Run them on the host, as one operation."""

    def kernel(*args):
        tensors = [x for x in tree_leaves(args) if isinstance(x, torch.Tensor)]
        if len({(x.device, x.dtype) for x in tensors}) > 1:
            raise RuntimeError(f"{op}: mixed { ({(x.device.type, x.dtype) for x in tensors}) }")
        if op is not aten.lstm_cell.default and not all(
            x.is_contiguous() for x in tree_leaves(args[1])
        ):
            raise RuntimeError("rnn: hx is not contiguous")
        counts.ops += 1
        result = op(*tree_map_only(torch.Tensor, lambda x: _Bridge.apply(x, "cpu").float(), args))
        return tree_map_only(
            torch.Tensor, lambda x: _Bridge.apply(x.to(tensors[0].dtype), DEVICE), result
        )

    for key in ("AutogradPrivateUse1", "PrivateUse1"):
        _aten.impl(op, kernel, key)


class _Bridge(torch.autograd.Function):
    @staticmethod
    def forward(context, x, device):
        context.source, counts.quiet = x.device, True
        x, counts.quiet = x.to(device), False
        return x

    @staticmethod
    def backward(context, gradient):
        return _Bridge.apply(gradient, context.source), None


for _op in _RECURRENT:
    _fused_on_host(_op)


@contextmanager
def active():
    counts.ops, counts.names, counts.waits = 0, Counter(), Counter()
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch._C._set_only_lift_cpu_tensors(
        True
    )  # torch.tensor(..., device=) then goes through the mode
    try:
        with _Mode(), torch.autograd.set_multithreading_enabled(False):
            yield counts
    finally:
        torch._C._set_only_lift_cpu_tensors(False)
        torch.__future__.set_overwrite_module_params_on_conversion(False)


if __name__ == "__main__":
    with active():
        x = torch.ones(2, 2, device=DEVICE, requires_grad=True)
        (x @ x).sum().backward()
        assert x.grad.tolist() == [[4, 4], [4, 4]]
        with torch.autocast("pretend", torch.bfloat16):
            assert (x @ x).dtype == torch.bfloat16 and (x @ x).softmax(0).dtype == torch.float32
        for name, bad in {
            "add": lambda: x + torch.ones(2),
            "matmul": lambda: x @ torch.ones(2, 2),
            "numpy": lambda: x.detach().numpy(),
            "cat": lambda: torch.cat([x, torch.ones(2, 2)]),
            "host[device]": lambda: torch.ones(3)[torch.tensor([0], device=DEVICE)],
            "host += device": lambda: torch.zeros(()).add_(x.sum()),
        }.items():
            try:
                bad()
                print("MISSED", name)
            except (RuntimeError, TypeError) as error:
                print("caught", name, "|", str(error)[:70])
