"""A trained synthesiser, from text to sound."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import nn

from pyspeech import atomic
from pyspeech.data.inputs import Matrix
from pyspeech.engine.checkpoints import load_tensors, save_tensors
from pyspeech.errors import UserError
from pyspeech.features.inversion import invert
from pyspeech.stored import Format
from pyspeech.tasks.final import WEIGHTS_FILE, open_final
from pyspeech.tasks.tts.settings import DecodeSettings, TtsConfig
from pyspeech.tasks.tts.text import spell
from pyspeech.tokens.vocabulary import Vocabulary

_FORMAT = Format("synthesiser", 1)


@dataclass(frozen=True)
class Speech:
    frames: Matrix  # (frames, bins)
    attention: Matrix  # (steps, tokens)
    stopped: bool
    """Whether it ended by itself, rather than at the length limit."""


def save_weights(model: nn.Module, folder: Path, longest_text: int) -> None:
    weights = {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    save_tensors(folder / WEIGHTS_FILE, _FORMAT, {"weights": weights, "longest_text": longest_text})


class Voice:
    longest_text: int
    """The tokens in the longest training transcript, with its end."""

    def __init__(self, model: Path) -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        folder, config = open_final(model)
        if not isinstance(config, TtsConfig):
            raise UserError(f"{model} is a model of the task {config.task}, which gives no speech")
        self._features, self._decode = config.features, DecodeSettings.read(folder)
        self._vocabulary = Vocabulary.read(folder)
        record = load_tensors(folder / WEIGHTS_FILE, _FORMAT)
        self.longest_text = record["longest_text"]
        self._model = config.model.build(self._vocabulary.size, config.features.num_mel_bins)
        self._model.eval().load_state_dict(record["weights"])

    def spell(self, text: str) -> list[int]:
        return spell(text, self._vocabulary)

    def speak(self, tokens: list[int]) -> Speech:
        counts = torch.tensor([len(tokens)])
        limits, threshold = self._decode.max_frames_per_token * counts, self._decode.stop_threshold
        made, stopped = self._model.generate(torch.tensor([tokens]), counts, limits, threshold)
        frames = made.frames[0].numpy()
        if not np.isfinite(frames).all():
            raise UserError("the model gives NaN or infinite frames; train it again")
        return Speech(frames, made.attention[0].numpy(), bool(stopped))

    def write_wav(self, speech: Speech, path: Path) -> None:
        """Write 16-bit mono audio, at the rate of the model's features."""
        samples = invert(speech.frames, self._features, self._decode.griffin_lim_iterations)
        wav = io.BytesIO()  # libsndfile would swallow the error of a full disk.
        soundfile.write(wav, samples, self._features.rate, format="WAV")
        with atomic.writing(path) as stream:
            stream.write(wav.getvalue())
