"""The end-to-end network: an encoder with a CTC layer, an attention decoder or a transducer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from pyspeech.inference.runner import Outputs, Runner
from pyspeech.inference.torch_session import TorchSession
from pyspeech.nn.decoders.base import Decoder
from pyspeech.nn.transducer import Transducer
from pyspeech.search.ctc_search import BLANK
from pyspeech.search.transducer_search import Joiner
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base.ctc.model import FORMAT, CtcModel
from pyspeech.tasks.base.weights import Weights


class AsrModel(CtcModel):
    """Token 0 is CTC's blank, and the decoder's start and end."""

    def __init__(self, config: AsrConfig, features: int, tokens: int) -> None:
        super().__init__(config.model, features, tokens, has_ctc=config.has_ctc)
        if self.ctc is not None:
            # Otherwise the encoder makes the blank likely, by giving all frames one large vector.
            self.ctc.bias.detach()[BLANK] += config.loss.blank_bias
        self.decoder = config.decoder.build(self.encoder.width, tokens) if config.decoder else None
        self.transducer = None
        if config.transducer:
            self.transducer = Transducer(self.encoder.width, tokens, config.transducer)
            self.transducer.output.bias.detach()[BLANK] += config.loss.blank_bias

    def infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        """CTC's `log_probs`, a decoder's `memory`, and a transducer's `joiner_input`."""
        memory, lengths = self(features, lengths)
        outputs = {} if self.decoder is None else {"memory": memory}
        if self.ctc is not None:
            outputs["log_probs"] = self.ctc_log_probs(memory)
        if self.transducer is not None:
            outputs["joiner_input"] = self.transducer.project(memory).float()
        return outputs, lengths

    def joiner(self) -> Joiner:
        """The transducer's own weights, for its search."""
        assert self.transducer is not None
        output, tables = self.transducer.output, self.transducer.embeddings.parameters()
        weights = torch.stack(list(tables)), output.weight, output.bias
        return Joiner(*(each.detach().cpu().numpy() for each in weights))

    @classmethod
    def load(cls, path: Path, config: AsrConfig, device: str = "cpu") -> "AsrModel":
        weights = Weights.read(path, FORMAT)
        return weights.fill(cls(config, weights.features, weights.facts["tokens"]), device)


class Ensemble:
    """One model or more on the same input. The first's outputs are `log_probs.0` and `memory.0`."""

    def __init__(self, models: Sequence[AsrModel]) -> None:
        self._models = models
        self.runner = Runner(TorchSession(self._infer, models[0].mean.device))

    def _infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        found = [model.infer(features, lengths) for model in self._models]
        outputs = {f"{key}.{n}": x for n, (each, _) in enumerate(found) for key, x in each.items()}
        return outputs, found[0][1]

    def decoders(self, outputs: Outputs) -> list[tuple[Decoder, Tensor]]:
        """Each decoder, with its memory of one utterance on its device."""
        return [
            (model.decoder, torch.from_numpy(outputs[f"memory.{number}"]).to(model.mean.device))
            for number, model in enumerate(self._models)
            if model.decoder is not None
        ]
