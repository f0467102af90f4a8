"""An encoder with a CTC layer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor, nn

from pyspeech.nn.encoders.settings import EncoderSettings
from pyspeech.storage.records import Format
from pyspeech.tasks.base.network import Network
from pyspeech.tasks.base.weights import Weights

FORMAT = Format("end-to-end model", 1)


class CtcModel(Network):
    """Token 0 is the blank. A subclass with an output of its own may go without the CTC layer."""

    def __init__(
        self, settings: EncoderSettings, features: int, tokens: int, *, has_ctc: bool = True
    ) -> None:
        super().__init__(settings, features)
        self.tokens = tokens
        self.ctc = nn.Linear(self.encoder.width, tokens) if has_ctc else None

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's output, (batch, frames, width), and its lengths."""
        return self.encode(features, lengths), self.encoder.output_lengths(lengths)

    def ctc_log_probs(self, memory: Tensor) -> Tensor:
        """(..., frames, width) to (..., frames, tokens)."""
        assert self.ctc is not None
        logits: Tensor = self.ctc(memory)
        return logits.float().log_softmax(-1)

    def infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        memory, lengths = self(features, lengths)
        return {"log_probs": self.ctc_log_probs(memory)}, lengths

    def save(self, path: Path, labels: Sequence[str] = ()) -> None:
        Weights.of(self, tokens=self.tokens, labels=list(labels)).write(path, FORMAT)


def load_ctc_model(path: Path, settings: EncoderSettings, device: str = "cpu") -> CtcModel:
    weights = Weights.read(path, FORMAT)
    return weights.fill(CtcModel(settings, weights.features, weights.facts["tokens"]), device)
