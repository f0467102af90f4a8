"""A trained synthesiser, from text to sound."""

import io
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE, open_final_of
from pyspeech.features.inversion import invert
from pyspeech.inference.torch_session import enough_memory
from pyspeech.storage import atomic
from pyspeech.storage.records import Format
from pyspeech.tasks.base.weights import Weights
from pyspeech.tasks.tts.settings import DecodeSettings, TtsConfig
from pyspeech.tasks.tts.spelling import spell
from pyspeech.tokens.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_FORMAT = Format("synthesiser", 1)
_SENTENCES_ON_A_GPU = 32


@dataclass(frozen=True)
class Speech:
    frames: Matrix  # (frames, bins)
    attention: Matrix  # (steps, tokens)
    stopped: bool
    """Whether it ended by itself, rather than at the length limit."""


def save_weights(model: nn.Module, folder: Path, longest_text: int) -> None:
    """`longest_text` counts the tokens of the longest training transcript, with its end."""
    Weights.of(model, longest_text=longest_text).write(folder / WEIGHTS_FILE, _FORMAT)


class Voice:
    def __init__(self, model: str | Path, *, device: str = "cpu") -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        folder, config = open_final_of(TtsConfig, model, "speech")
        self._features, self._decode = config.features, DecodeSettings.read(folder)
        self._vocabulary = Vocabulary.read(folder)
        weights = Weights.read(folder / WEIGHTS_FILE, _FORMAT)
        self._longest_text = weights.facts["longest_text"]
        sizes = self._vocabulary.size, config.features.num_mel_bins
        self._model = weights.fill(config.model.build(*sizes), device)

    @property
    def sample_rate(self) -> int:
        return self._features.rate

    def synthesize(self, text: str) -> NDArray[np.int16]:
        """One sentence, written as the transcripts were, as mono samples."""
        tokens = self.spell(text)
        if len(tokens) > self._longest_text:
            log.warning("parts may be lost: the text is longer than any the model learned from")
        speech = self.speak(tokens)
        if not speech.stopped:
            log.warning("the speech did not stop by itself, but at decode.max_frames_per_token")
        return self.samples(speech)

    def spell(self, text: str) -> list[int]:
        return spell(text, self._vocabulary)

    def speak(self, tokens: list[int]) -> Speech:
        return self._speak_batch([tokens])[0]

    def speak_all(self, texts: Iterable[tuple[str, list[int]]]) -> Iterator[tuple[str, Speech]]:
        """Each key's speech, in order. A GPU takes several sentences at once."""
        waiting, size = iter(texts), 1 if self._model.mean.is_cpu else _SENTENCES_ON_A_GPU
        while batch := list(itertools.islice(waiting, size)):
            spoken = self._speak_batch([tokens for _, tokens in batch])
            yield from zip((key for key, _ in batch), spoken, strict=True)

    def _speak_batch(self, texts: Sequence[list[int]]) -> list[Speech]:
        device, per_step = self._model.mean.device, self._model.frames_per_step
        text = pad_sequence(list(map(torch.tensor, texts)), batch_first=True).to(device)
        counts = torch.tensor(list(map(len, texts)), device=device)
        limits, threshold = self._decode.max_frames_per_token * counts, self._decode.stop_threshold
        with enough_memory("synthesis"):
            made, stopped = self._model.generate(text, counts, limits, threshold)
        frames, attention = made.frames.cpu().numpy(), made.attention.cpu().numpy()
        ends = zip(texts, made.lengths.tolist(), stopped.tolist(), strict=True)
        spoken = [
            Speech(frames[n, :length], attention[n, : -(-length // per_step), : len(tokens)], ended)
            for n, (tokens, length, ended) in enumerate(ends)
        ]
        if not all(np.isfinite(speech.frames).all() for speech in spoken):
            raise UserError("the model gives NaN or infinite frames; train it again")
        return spoken

    def samples(self, speech: Speech) -> NDArray[np.int16]:
        return invert(speech.frames, self._features, self._decode.griffin_lim_iterations)

    def write_wav(self, samples: NDArray[np.int16], path: str | Path) -> None:
        """Write the file whole or not at all."""
        wav = io.BytesIO()  # libsndfile would swallow the error of a full disk.
        soundfile.write(wav, samples, self.sample_rate, format="WAV")
        with atomic.writing(Path(path)) as stream:
            stream.write(wav.getvalue())
