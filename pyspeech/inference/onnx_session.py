"""An ONNX network behind the runner's interface, on the CPU."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.inference.runner import Lengths, Outputs
from pyspeech.storage.records import Damaged

# ONNX Runtime's wheels report their use to Microsoft, unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_ONLY_FATAL_MESSAGES = 4


def require_onnx(purpose: str, *packages: str) -> None:
    if not all(map(find_spec, ("onnxruntime", *packages))):
        raise UserError(f"{purpose} needs an extra: pip install 'pyspeech[onnx]'")


class OnnxNetwork:
    """Any ONNX file, whose inputs are given in order."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        """By default it takes `OMP_NUM_THREADS` threads, as torch does, or else one per core."""
        require_onnx("an exported model")
        import onnxruntime

        options, limit = onnxruntime.SessionOptions(), os.environ.get("OMP_NUM_THREADS", "")
        options.intra_op_num_threads = threads or (int(limit) if limit.isdecimal() else 0)
        options.log_severity_level = _ONLY_FATAL_MESSAGES  # An error is raised as well as logged.
        # Idle threads would otherwise spin all through the search, and between a stream's pieces.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        content = path.read_bytes()
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no other base class.
            reason = " ".join(str(error).split())
            raise Damaged(f"{path}: ONNX Runtime cannot load it: {reason}") from None
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._outputs = [each.name for each in self._session.get_outputs()]

    def run(self, *inputs: Matrix | Lengths) -> dict[str, Matrix]:
        given: Mapping[str, object] = dict(zip(self._inputs, inputs, strict=True))
        return dict(zip(self._outputs, self._session.run(None, given), strict=True))


class OnnxSession(OnnxNetwork):
    """A network from features and their lengths to named outputs, of which the last is theirs."""

    on_cpu = True

    def __call__(self, inputs: Matrix, lengths: Lengths) -> tuple[Outputs, Lengths]:
        outputs = self.run(inputs, lengths)
        return outputs, outputs.popitem()[1].astype(lengths.dtype)
