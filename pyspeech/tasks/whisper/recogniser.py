"""A Whisper model, published or fine-tuned, as a recogniser."""

import logging
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.graphs.alignment import Span
from pyspeech.inference.recogniser import Recogniser, WordTimer
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.inference.torch_session import TorchSession, find_device
from pyspeech.inference.transcript import Timing
from pyspeech.inference.word_times import Loud
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.tasks.whisper.model import Processor, WhisperModel, parts
from pyspeech.tasks.whisper.padding import Memory
from pyspeech.tasks.whisper.saved import SavedModel
from pyspeech.tasks.whisper.search import Usage, detect_languages, greedy
from pyspeech.tasks.whisper.settings import WINDOW_FRAMES
from pyspeech.tasks.whisper.token_times import token_edges

log = logging.getLogger(__name__)

# A step of the decoder costs nearly as much for one utterance as for several.
_BATCH_FRAMES = 4 * WINDOW_FRAMES


class WhisperRecogniser(Recogniser):
    """The search needs the decoder, so it runs in the batch, and the outputs are its result.

    They have a row for each token and one for the end: `tokens`, `starts` in frames, and `score`.
    """

    def __init__(self, saved: SavedModel, language: str | None, device: str) -> None:
        """Without a `language` it takes the model's own, or else detects each input's."""
        self._processor = processor = Processor(saved.folder, saved.name)
        self._model = WhisperModel(saved.folder, saved.name).to(find_device(device)).eval()
        states, self._markers = saved.padding_states, processor.markers
        self._usage = Usage(states) if states else Usage.published(self._markers)
        self._language, self._detected = language or self._markers.own_language, set[str]()
        self._times_tokens = False
        self.runner = Runner(TorchSession(self._infer, self._model.device))
        self.runner.batch_frames = _BATCH_FRAMES

    def _infer(self, waveforms: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        mel = self._processor.features(waveforms.cpu().numpy()).to(self._model.device)
        frames, states, rows = lengths.tolist(), self._usage.padding_states, []
        for part in parts(frames, states):
            rows += self._decode(self._model.encode(mel[part], frames[part], states), frames[part])
        columns = pad_sequence(rows, batch_first=True).split(1, dim=2)
        outputs = dict(zip(("tokens", "starts", "score"), columns, strict=True))
        return outputs, torch.tensor([len(row) for row in rows])

    def _decode(self, memory: Memory, frames: Sequence[int]) -> list[Tensor]:
        prompts = list(map(self._markers.prompt, self._languages(memory)))
        rows = []
        for n, found in enumerate(greedy(self._model, self._markers, memory, prompts, self._usage)):
            tokens, edges = [*found.symbols, self._markers.end], None
            if self._times_tokens:
                own = memory.select(torch.tensor([n], device=self._model.device))
                edges = token_edges(self._model, own, prompts[n], found.symbols, frames[n] // 2)
            starts = [2 * state for state in edges] if edges else [np.nan] * len(tokens)
            score = [found.acoustic_score] * len(tokens)
            rows.append(torch.tensor([tokens, starts, score], dtype=torch.float32).T)
        return rows

    def _languages(self, memory: Memory) -> list[str]:
        if self._language:
            return [self._language] * len(memory.states)
        languages = detect_languages(self._model, self._markers, memory)
        for language in sorted(set(languages) - self._detected):
            log.info("detected the language %s; give --language if that is wrong", language)
            self._detected.add(language)
        return languages

    def search(self, outputs: Outputs) -> list[Hypothesis[str]]:
        return [Hypothesis(self._processor.words(_tokens(outputs)), float(outputs["score"][0, 0]))]

    def graph_scores(self, outputs: Outputs) -> Matrix:
        raise UserError("Whisper has a decoder of its own, and cannot search a graph")

    def aligner(self) -> None:
        """Its decoder would attend somewhere for any text, spoken or not."""

    def word_timer(self) -> WordTimer | None:
        """From now on, the runner also finds when each token begins."""
        self._times_tokens = bool(self._model.alignment_heads)
        return _AttentionTimer(self._processor) if self._times_tokens else None


class _AttentionTimer:
    timing: Timing = "attention"

    def __init__(self, processor: Processor) -> None:
        self._processor = processor

    def align(self, words: Sequence[str], outputs: Outputs, loud: Loud) -> list[list[Span]] | None:
        tokens, starts = _tokens(outputs), outputs["starts"][:, 0]
        if np.isnan(starts).any():
            return None
        begun = [len(self._processor.words(tokens[: n + 1])) for n in range(len(tokens))]
        firsts = np.searchsorted(np.maximum.accumulate(begun), np.arange(len(words)), "right")
        edges = starts[[*firsts, len(tokens)]].astype(int).tolist()
        return [
            [_loud_part(word, start, max(end, start + 1), loud)]
            for word, (start, end) in zip(words, pairwise(edges), strict=True)
        ]


def _loud_part(word: str, start: int, end: int, loud: Loud) -> Span:
    """The tokens share out all of the time, so a word's includes the pauses beside it."""
    heard = start + np.flatnonzero(loud[start:end])
    return Span(word, int(heard[0]), int(heard[-1]) + 1) if len(heard) else Span(word, start, end)


def _tokens(outputs: Outputs) -> list[int]:
    tokens: list[int] = outputs["tokens"][:-1, 0].astype(int).tolist()
    return tokens
