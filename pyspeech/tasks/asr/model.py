"""The end-to-end network: an encoder with a CTC layer, an attention decoder, or both."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from pyspeech.data.inputs import Matrix
from pyspeech.search.ctc_search import BLANK
from pyspeech.storage.records import Format
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base.network import Network, padded
from pyspeech.tasks.base.weights import Weights

FORMAT = Format("end-to-end model", 1)


class AsrModel(Network):
    """Token 0 is CTC's blank, and the decoder's start and end."""

    def __init__(self, config: AsrConfig, features: int, tokens: int) -> None:
        super().__init__(config.model, features)
        self.tokens, width = tokens, self.encoder.width
        self.ctc = nn.Linear(width, tokens) if config.has_ctc else None
        if self.ctc is not None:
            # Otherwise the encoder makes the blank likely, by giving all frames one large vector.
            self.ctc.bias.detach()[BLANK] += config.loss.blank_bias
        self.decoder = config.decoder.build(width, tokens) if config.decoder else None

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The memory, (batch, frames, width), and its lengths."""
        return self.encode(features, lengths), self.encoder.output_lengths(lengths)

    def memory_of(self, inputs: Matrix) -> Tensor:
        """One utterance's (frames, features) to its memory, (frames, width)."""
        return self.encode(*padded([inputs]))[0]

    def ctc_log_probs(self, memory: Tensor) -> Tensor:
        """(..., frames, width) to (..., frames, tokens)."""
        assert self.ctc is not None
        logits: Tensor = self.ctc(memory)
        return logits.float().log_softmax(-1)

    def save(self, path: Path, labels: Sequence[str] = ()) -> None:
        Weights.of(self, tokens=self.tokens, labels=list(labels)).write(path, FORMAT)

    @classmethod
    def load(cls, path: Path, config: AsrConfig) -> "AsrModel":
        weights = Weights.read(path, FORMAT)
        return weights.fill(cls(config, weights.features, weights.facts["tokens"]))
