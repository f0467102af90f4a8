"""The end-to-end network: an encoder with a CTC layer, an attention decoder or a transducer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from pyspeech.experiment.final import WEIGHTS_FILE, open_final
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


class Ensemble(nn.Module):
    """One model or more on the same input. The first's outputs are `log_probs.0` and `memory.0`."""

    def __init__(self, models: Sequence[AsrModel]) -> None:
        super().__init__()
        self._models = models
        self._submodules = nn.ModuleList(models)  # An export finds the weights through this.
        self.runner = Runner(TorchSession(self.infer, self.first.mean.device))

    @classmethod
    def load(cls, config: AsrConfig, folder: Path, device: str, *, members: bool) -> "Ensemble":
        """A folder's own model and, with `members`, those of its `ensemble/`."""
        models = [AsrModel.load(folder / WEIGHTS_FILE, config, device)]
        for member in sorted(folder.glob("ensemble/*")) if members else ():
            _, settings = open_final(member)
            assert isinstance(settings, AsrConfig)
            models.append(AsrModel.load(member / WEIGHTS_FILE, settings, device))
        return cls(models)

    @property
    def first(self) -> AsrModel:
        return self._models[0]

    def infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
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
