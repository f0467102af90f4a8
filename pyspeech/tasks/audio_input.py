"""Features of audio files that come alone, made as a trained model's were."""

import logging
from pathlib import Path

import numpy as np

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.features.audio import Audio, read_file
from pyspeech.features.extract import compute
from pyspeech.features.recording import Recording
from pyspeech.features.settings import FeatureSettings

log = logging.getLogger(__name__)


class AudioInput:
    def __init__(
        self, model: Path, settings: FeatureSettings, max_frames: int, channel: int | None = None
    ) -> None:
        if settings.extractor == "existing":
            raise UserError(f"{model} was trained with --feats existing, so it cannot take audio")
        if not (settings.pitch or settings.kind == "plp"):
            # The two extractors agree, so a model needs no Kaldi where it is used.
            settings = settings.model_copy(update={"extractor": "native"})
        self.settings, self._max_frames = settings, max_frames
        self._channel = channel
        self._noted: set[str] = set()

    def features(self, path: Path) -> Matrix | None:
        """(frames, features); None for digital silence, or a clip shorter than a frame."""
        audio = read_file(path)
        return self.of_audio(path, audio, self.choose_channel(path, audio))

    def choose_channel(self, key: object, audio: Audio | Recording, own: int | None = None) -> int:
        """The audio's own, the user's, the model's, or the last. Say once how audio is adapted."""
        channel, rate = self._channel if own is None else own, self.settings.rate
        if channel is None:
            channel = min(self.settings.channel, audio.channels - 1)
            if audio.channels > 1:
                self._note(
                    logging.INFO, f"taking channel {channel} of audio with {audio.channels}", key
                )
        if not 0 <= channel < audio.channels:
            raise UserError(f"{key}: no channel {channel}; it has {audio.channels}, counted from 0")
        resampling = f"resampling from {audio.rate} Hz to {rate} Hz"
        if audio.rate < rate:
            harm = "expect errors, as the model listens higher"
            self._note(logging.WARNING, f"{resampling} ({harm})", key)
        elif audio.rate > rate:
            self._note(logging.INFO, resampling, key)
        return channel

    def _note(self, level: int, note: str, key: object) -> None:
        if note not in self._noted:
            self._noted.add(note)
            log.log(level, "%s, first for %s", note, key)

    def of_audio(self, name: object, audio: Audio, channel: int) -> Matrix | None:
        """The same for audio that has been read."""
        settings = self.settings
        samples = audio.mono(channel, settings.rate)
        frames = settings.count_frames(len(samples))
        if frames > self._max_frames:
            seconds = self._max_frames * settings.frame_shift / 1000
            raise UserError(f"{name}: longer than the {seconds:g} s that this model takes at once")
        return compute(samples, settings) if frames and np.any(samples) else None
