"""A published CTC model of characters, behind the searches and the aligner of the task `asr`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.features.audio import FULL_SCALE
from pyspeech.inference.recogniser import Recogniser
from pyspeech.inference.runner import Outputs, Runner, Windows
from pyspeech.inference.torch_session import TorchSession, find_device
from pyspeech.pretrained import loading
from pyspeech.pretrained.architecture import RATE, STRIDE
from pyspeech.search import ctc_search
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.tasks.asr.aligner import CtcAligner
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tokens.vocabulary import BLANK, SPACE, UNKNOWN, Vocabulary

# Attention's cost grows with the square of the length, and such models learn from under 30 s.
_WINDOWS = Windows(length=3000, context=200, subsampling=2, frames_per_output=2)
_NEVER = -1e4
"""The logit of the unknown token, in a model that has none."""


class CtcRecogniser(Recogniser):
    def __init__(self, config: AsrConfig, folder: Path, name: str, device: str) -> None:
        self._config, self._device = config, find_device(device)
        tokenizer = loading.load(transformers.AutoTokenizer, folder, name)
        self._extractor = loading.load(transformers.AutoFeatureExtractor, folder, name)
        self._network = loading.load_network(transformers.AutoModelForCTC, folder, name)
        settings = self._network.config
        if not (
            isinstance(tokenizer, transformers.Wav2Vec2CTCTokenizer)
            and isinstance(self._extractor, transformers.Wav2Vec2FeatureExtractor)
            and self._extractor.sampling_rate == RATE
            and settings.inputs_to_logits_ratio == STRIDE
            and not getattr(settings, "add_adapter", False)
        ):
            raise UserError(
                f"{name} is not like wav2vec2; give a CTC model that takes samples at 16 kHz, and "
                "gives characters every 20 ms"
            )
        self._vocabulary, self._columns = _in_our_order(tokenizer, settings.vocab_size)
        self._network.to(self._device).eval()
        self.runner = Runner(TorchSession(self._infer, self._device), _WINDOWS)

    def _infer(self, waveforms: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        """One input at a time, as padding changes the output of many of these models."""
        rows = zip(waveforms.cpu(), lengths.tolist(), strict=True)
        found = [self._log_probs(row[:frames]) for row, frames in rows]
        return {"log_probs.0": pad_sequence(found, batch_first=True)}, (lengths + 1) // 2

    def _log_probs(self, waveform: Tensor) -> Tensor:
        """From (frames, samples) to (frames / 2, tokens)."""
        samples = waveform.flatten() / FULL_SCALE
        samples = functional.pad(samples, (0, max(0, 4 * STRIDE - len(samples))))
        inputs = self._extractor(samples.numpy(), sampling_rate=RATE, return_tensors="pt")
        logits = self._network(inputs.input_values.to(self._device)).logits[0]
        # The convolutions give nothing for the last few samples, so the last output is repeated.
        rows = torch.arange((len(waveform) + 1) // 2, device=self._device).clamp(
            max=len(logits) - 1
        )
        return functional.pad(logits, (0, 1), value=_NEVER)[rows][:, self._columns].log_softmax(1)

    def search(self, outputs: Outputs) -> list[Hypothesis[str]]:
        found = ctc_search.greedy(self.graph_scores(outputs))
        return [found.as_words(self._vocabulary.decode(found.symbols))]

    def graph_scores(self, outputs: Outputs) -> Matrix:
        return outputs["log_probs.0"]

    def aligner(self) -> CtcAligner:
        return CtcAligner(self._config, self._vocabulary)


def _in_our_order(tokenizer: Any, outputs: int) -> tuple[Vocabulary, list[int]]:
    """A vocabulary with the blank first and no sentence marks, and each of its tokens' columns.

    The column after the model's own stands for a token that it lacks.
    """
    ids = {token: n for token, n in tokenizer.get_vocab().items() if n < outputs}
    special = {BLANK: tokenizer.pad_token, UNKNOWN: tokenizer.unk_token}
    if (space := tokenizer.word_delimiter_token) in ids:
        special[SPACE] = space
    others = {*special.values(), tokenizer.bos_token, tokenizer.eos_token}
    letters = [token for token in sorted(ids, key=ids.__getitem__) if token not in others]
    columns = [ids.get(token, outputs) for token in (*special.values(), *letters)]
    return Vocabulary("characters", True, (*special, *letters)), columns
