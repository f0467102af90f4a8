"""A trained synthesiser, from text to sound."""

import io
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from torch import nn

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE, open_final_of
from pyspeech.features.inversion import invert
from pyspeech.storage import atomic
from pyspeech.storage.records import Format
from pyspeech.tasks.base.weights import Weights
from pyspeech.tasks.tts.settings import DecodeSettings, TtsConfig
from pyspeech.tasks.tts.spelling import spell
from pyspeech.tokens.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_FORMAT = Format("synthesiser", 1)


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
        device = self._model.mean.device
        text, counts = (torch.tensor([each], device=device) for each in (tokens, len(tokens)))
        limits, threshold = self._decode.max_frames_per_token * counts, self._decode.stop_threshold
        made, stopped = self._model.generate(text, counts, limits, threshold)
        frames = made.frames[0].cpu().numpy()
        if not np.isfinite(frames).all():
            raise UserError("the model gives NaN or infinite frames; train it again")
        return Speech(frames, made.attention[0].cpu().numpy(), bool(stopped))

    def samples(self, speech: Speech) -> NDArray[np.int16]:
        return invert(speech.frames, self._features, self._decode.griffin_lim_iterations)

    def write_wav(self, samples: NDArray[np.int16], path: str | Path) -> None:
        """Write the file whole or not at all."""
        wav = io.BytesIO()  # libsndfile would swallow the error of a full disk.
        soundfile.write(wav, samples, self.sample_rate, format="WAV")
        with atomic.writing(Path(path)) as stream:
            stream.write(wav.getvalue())
