"""Features of audio files that come alone, made as a trained model's were."""

from pathlib import Path

import numpy as np

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.features.audio import Audio, read_file
from pyspeech.features.extract import compute
from pyspeech.features.settings import FeatureSettings


class AudioInput:
    def __init__(self, model: Path, settings: FeatureSettings, max_frames: int) -> None:
        if settings.extractor == "existing":
            raise UserError(f"{model} was trained with --feats existing, so it cannot take audio")
        if not (settings.pitch or settings.kind == "plp"):
            # The two extractors agree, so a model needs no Kaldi where it is used.
            settings = settings.model_copy(update={"extractor": "native"})
        self.settings, self._max_frames = settings, max_frames

    def features(self, path: Path) -> Matrix | None:
        """(frames, features); None for digital silence, or a clip shorter than a frame."""
        audio = read_file(path)
        return self.of_audio(path, audio, self.channel(audio.channels))

    def channel(self, channels: int) -> int:
        """The channel that the model was trained on, or else the last."""
        return min(self.settings.channel, channels - 1)

    def of_audio(self, name: object, audio: Audio, channel: int) -> Matrix | None:
        """The same for audio that has been read."""
        settings = self.settings
        samples = audio.mono(channel, settings.rate)
        frames = settings.count_frames(len(samples))
        if frames > self._max_frames:
            seconds = self._max_frames * settings.frame_shift / 1000
            raise UserError(f"{name}: longer than the {seconds:g} s that this model takes at once")
        return compute(samples, settings) if frames and np.any(samples) else None
