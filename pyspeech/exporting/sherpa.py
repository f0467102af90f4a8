"""Exporting CTC, transducer and speaker models for the public interface of sherpa-onnx."""

import logging
import math
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from pyspeech.errors import some
from pyspeech.experiment.config import NetworkConfig
from pyspeech.exporting import networks
from pyspeech.exporting.eligibility import open_exportable, refusal
from pyspeech.exporting.folder import exporting
from pyspeech.exporting.sherpa_input import SherpaInput, mismatches
from pyspeech.exporting.tracing import LENGTHS, Example, Traceable
from pyspeech.nn.transducer import Transducer
from pyspeech.search.ctc_search import BLANK
from pyspeech.storage import atomic
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.asr.system import AsrSystem
from pyspeech.tasks.base.network import Network
from pyspeech.tasks.speaker.settings import SpeakerConfig
from pyspeech.tokens.subwords import WORD_START
from pyspeech.tokens.vocabulary import TOKENS_FILE, Vocabulary

log = logging.getLogger(__name__)

_Files = Iterator[tuple[str, Traceable]]
_ROWS = ("batch",)


def export(model: Path, destination: Path, *, int8: bool = False) -> float:
    """Write a new folder, and give the networks' largest relative error in the check."""
    source, config = open_exportable(model)
    if reason := _obstacle(source, config):
        raise refusal(model, reason)
    with exporting(model, destination) as folder:
        network, front = networks.load(config, source).first, SherpaInput(config, source)
        if isinstance(config, AsrConfig):
            assert isinstance(network, AsrModel)
            atomic.write_text(folder / TOKENS_FILE, token_table(Vocabulary.read(source)))
            files = _recogniser(config, source, front, network)
        else:
            files = _speaker(config, front, network)
        return max(each.write(folder / name, int8) for name, each in files)


def _obstacle(source: Path, config: NetworkConfig) -> str | None:
    if not isinstance(config, AsrConfig | SpeakerConfig):
        return (
            f"sherpa-onnx has no interface for the task {config.task}; "
            "give a CTC, transducer or speaker model, or leave out --format"
        )
    if isinstance(config, AsrConfig) and Vocabulary.read(source).lexicon:
        return (
            "its tokens are phones, which sherpa-onnx would not turn into words; "
            "train it on characters, subwords or words"
        )
    if any(source.glob("ensemble/*")):
        return "it is an ensemble; run stage 4 with --set 'decode.ensemble=[]'"
    if needed := list(mismatches(config)):
        return (
            "sherpa-onnx computes other features than it was trained on. Train it with "
            f"{some(needed, len(needed))}, or start from a conf/*_sherpa.yaml of the recipe custom"
        )
    return None


def token_table(vocabulary: Vocabulary) -> str:
    """sherpa-onnx joins the tokens, and reads the mark at the start of one as a space."""
    symbols = ["<blk>"]
    for token in vocabulary.tokens[1:]:
        text = vocabulary.as_text(token)
        mark = WORD_START if text.startswith(" ") else ""
        symbols.append(mark + "".join(text.split()))
    return "".join(f"{symbol} {number}\n" for number, symbol in enumerate(symbols))


def _examples(front: SherpaInput, network: Network, config: NetworkConfig) -> list[Example]:
    mean, deviation = network.mean, network.deviation
    if config.input.cmvn != "corpus":  # The network knows only the moments after CMVN.
        mean, deviation = mean + 10, 3 * deviation
    return networks.examples(mean - front.gain, deviation)


def _recogniser(config: AsrConfig, source: Path, front: SherpaInput, model: AsrModel) -> _Files:
    search = AsrSystem.chosen_search(config, source)
    is_shared = search.uses_decoder
    if not is_shared:
        log.warning(
            "this model's search is %s, which sherpa-onnx's is not, so some words may differ",
            search.search,
        )
    # sherpa-onnx knows no blank prior, so it goes into the network.
    output = model.transducer.output if model.transducer else model.ctc
    assert output is not None
    if is_shared or not model.transducer:  # Or else it was chosen for the CTC layer.
        output.bias.detach()[BLANK] -= math.log(search.blank_priors[0])
    name = "joiner_input" if model.transducer else "log_probs"
    outputs = {name: ("batch", "output_frames"), LENGTHS: _ROWS}
    examples = _examples(front, model, config)
    encoder = Traceable(_Encoder(front, model, name), networks.FEATURE_AXES, outputs, examples)
    if model.transducer:
        yield "encoder.onnx", encoder
        yield from _transducer(model.transducer, model.tokens)
    else:
        yield "model.onnx", encoder


def _transducer(transducer: Transducer, tokens: int) -> _Files:
    context, width = len(transducer.embeddings), transducer.output.in_features
    random, batches = torch.Generator().manual_seed(0), (3, 1, 50)
    contexts = [(torch.randint(-1, tokens, (n, context), generator=random),) for n in batches]
    pairs = [tuple(torch.randn(2, n, width, generator=random)) for n in batches]
    sizes, predicted = {"vocab_size": tokens, "context_size": context}, {"prediction": _ROWS}
    predictor = Traceable(_Predictor(transducer), {"context": _ROWS}, predicted, contexts, sizes)
    yield "decoder.onnx", predictor
    inputs = {"joiner_input": _ROWS, **predicted}
    yield "joiner.onnx", Traceable(_Joiner(transducer), inputs, {"logits": _ROWS}, pairs)


def _speaker(config: NetworkConfig, front: SherpaInput, model: Network) -> _Files:
    module = _Embedder(front, model)
    examples: list[Example] = [(x[:1],) for x, _ in _examples(front, model, config)]
    metadata = {
        "framework": "wespeaker",
        "output_dim": module(*examples[0])[0].shape[1],
        "sample_rate": config.features.rate,
        "normalize_samples": 0,
        "language": "unknown",
    }
    inputs = {"features": ("batch", "frames")}
    yield "model.onnx", Traceable(module, inputs, {"embedding": _ROWS}, examples, metadata)


class _Encoder(nn.Module):
    def __init__(self, front: SherpaInput, model: Network, output: str) -> None:
        super().__init__()
        self.front, self.model, self._output = front, model, output

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        outputs, frames = self.model.infer(self.front(features, lengths), lengths)
        return outputs[self._output], frames


class _Embedder(_Encoder):
    def __init__(self, front: SherpaInput, model: Network) -> None:
        super().__init__(front, model, "embedding")

    def forward(self, features: Tensor) -> tuple[Tensor]:  # type: ignore[override]
        lengths = torch.ones_like(features[..., 0], dtype=torch.int64).sum(1)
        return (super().forward(features, lengths)[0][:, 0],)


class _Predictor(nn.Module):
    def __init__(self, transducer: Transducer) -> None:
        super().__init__()
        self.transducer = transducer

    def forward(self, contexts: Tensor) -> tuple[Tensor]:
        # sherpa-onnx pads the first context with -1, where we pad it with blanks.
        return (self.transducer.predict(contexts.clamp(min=BLANK)),)


class _Joiner(nn.Module):
    def __init__(self, transducer: Transducer) -> None:
        super().__init__()
        self.transducer = transducer

    def forward(self, joiner_input: Tensor, prediction: Tensor) -> tuple[Tensor]:
        return (self.transducer.join(joiner_input, prediction),)
