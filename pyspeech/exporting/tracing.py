"""From a torch module to an ONNX file, which is kept only if it gives what the module gives.

A module is traced on one example. That fixes any size that its Python code reads as a number, and
the exporter does not say so. So the file is tried on inputs of other shapes.
"""

import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyspeech.errors import UserError, first_line
from pyspeech.inference.onnx_session import OnnxNetwork

OPSET = 17
LENGTHS = "output_lengths"
"""The name of the output, if there is one, that gives the real frames of the others."""
MAX_BYTES = 2_000_000_000
"""Of weights. A Protocol Buffers message, which an ONNX file is, holds less than 2 GiB."""
# The root mean square of the error, over that of the output.
_FLOAT_TOLERANCE, _INT8_TOLERANCE = 1e-3, 0.25

Example = tuple[Tensor, ...]
Axes = Mapping[str, Sequence[str]]
"""Tensors' names in order, each with the names of its leading axes, which may have any size."""


class CannotExport(UserError):
    """It holds the reason, to follow the name of the model."""


@dataclass(frozen=True)
class Traceable:
    module: nn.Module
    """It takes tensors and gives a tuple of them."""
    inputs: Axes
    outputs: Axes
    examples: Sequence[Example]
    """The first is traced, and all are checked."""
    metadata: Mapping[str, object] = field(default_factory=dict)

    def write(self, path: Path, int8: bool) -> float:
        """Write and check the file, and give its largest relative error on an example."""
        self.module.eval()
        if (size := sum(each.nbytes for each in self.module.parameters())) > MAX_BYTES:
            raise CannotExport(
                f"its weights take {size / 1e9:.1f} GB, and an ONNX file holds {MAX_BYTES / 1e9:g}"
            )
        with torch.no_grad():
            expected = [[each.numpy() for each in self.module(*given)] for given in self.examples]
            self._trace(path)
        remedy = "Its code may read a size or a value of its input as a Python number"
        error = self._check(path, expected, _FLOAT_TOLERANCE, remedy)
        if int8:
            _quantise(path)
            error = self._check(path, expected, _INT8_TOLERANCE, "Export it without --int8")
        return error

    def _trace(self, path: Path) -> None:
        import onnx

        axes = {**self.inputs, **self.outputs}
        torch.onnx.register_custom_op_symbolic("aten::floor_divide", _floor_divide, OPSET)  # type: ignore[attr-defined]
        try:
            with _quietly():
                torch.onnx.export(
                    self.module,
                    self.examples[0],
                    str(path),
                    input_names=list(self.inputs),
                    output_names=list(self.outputs),
                    dynamic_axes={name: dict(enumerate(each)) for name, each in axes.items()},
                    opset_version=OPSET,
                    # The newer exporter takes 20 times as long, and fixes the length of an LSTM.
                    dynamo=False,
                )
        except Exception as error:  # A user's own network may raise anything when it is traced.
            raise CannotExport(f"torch cannot write its network as ONNX: {_gist(error)}") from None
        finally:
            torch.onnx.unregister_custom_op_symbolic("aten::floor_divide", OPSET)  # type: ignore[attr-defined]
        if self.metadata:
            model = onnx.load(path)
            onnx.helper.set_model_props(model, {k: str(v) for k, v in self.metadata.items()})
            onnx.save(model, path)

    def _check(
        self, path: Path, expected: Sequence[Sequence[np.ndarray]], tolerance: float, remedy: str
    ) -> float:
        try:
            network = OnnxNetwork(path)
        except UserError as error:
            raise CannotExport(str(error).removeprefix(f"{path}: ")) from None
        worst = 0.0
        for given, wanted in zip(self.examples, expected, strict=True):
            where = f"on an input of shape {tuple(given[0].shape)}, the ONNX network"
            try:
                found = list(network.run(*(each.numpy() for each in given)).values())
            except Exception as error:  # ONNX Runtime's errors share no other base class.
                raise CannotExport(f"{where} fails: {_gist(error)}. {remedy}") from None
            if [each.shape for each in found] != [each.shape for each in wanted]:
                raise CannotExport(f"{where} gives outputs of the wrong shape. {remedy}")
            if LENGTHS in self.outputs:
                if not np.array_equal(found[-1], wanted[-1]):
                    raise CannotExport(f"{where} gives the wrong lengths. {remedy}")
                found, wanted = _without_padding(found), _without_padding(wanted)
            for error_of_output in map(_relative_error, found, wanted):
                if not error_of_output <= tolerance:
                    raise CannotExport(f"{where} is wrong by {error_of_output:.1%}. {remedy}")
                worst = max(worst, error_of_output)
        return worst


def _floor_divide(graph: Any, dividend: Any, divisor: Any) -> Any:
    """The exporter's own `//` rounds towards zero, so `-(-a // b)` would not round up."""
    if dividend.type().scalarType() in ("Float", "Double"):
        return graph.op("Floor", graph.op("Div", dividend, divisor))
    remainder = graph.op("Mod", dividend, divisor, fmod_i=0)  # It has the divisor's sign.
    return graph.op("Div", graph.op("Sub", dividend, remainder), divisor)


def _quantise(path: Path) -> None:
    """Weights of matrix products become 8-bit. Convolutions would only get slower."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    with _quietly():
        quantize_dynamic(
            path,
            path,
            op_types_to_quantize=["MatMul", "LSTM"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            reduce_range=True,  # With all 8 bits, sums overflow on x86 processors without VNNI.
        )


def _without_padding(outputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    *padded, lengths = outputs
    return [each[np.arange(each.shape[1]) < lengths[:, None]] for each in padded]


def _relative_error(found: np.ndarray, wanted: np.ndarray) -> float:
    size = max(float(np.linalg.norm(wanted)), 1e-3 * wanted.size**0.5, 1e-30)
    return float(np.linalg.norm(found - wanted)) / size


def _gist(error: Exception) -> str:
    return " ".join(first_line(error).split())[:300].rstrip(".")


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide warnings of what the check decides, and the graph that torch prints when it fails."""
    level, output = logging.root.manager.disable, os.dup(1)
    handlers = logging.root.handlers[:]
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
            yield
    finally:
        os.dup2(output, 1)
        os.close(output)
        logging.disable(level)
        logging.root.handlers[:] = handlers  # The quantiser adds one, which would double our log.
