"""Features of single audio files, computed with the settings that a model was trained with."""

import logging
from pathlib import Path

import numpy as np

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.final import open_final
from pyspeech.features.audio import no_such_channel
from pyspeech.features.channels import speech_channel
from pyspeech.features.extract import compute
from pyspeech.features.hidden_states import FINAL_FOLDER, HiddenStates
from pyspeech.features.recording import Recording, open_recording
from pyspeech.features.settings import FeatureSettings
from pyspeech.pretrained.sources import Source, require_transformers

log = logging.getLogger(__name__)


class AudioInput:
    def __init__(
        self,
        model: Path,
        settings: FeatureSettings,
        max_frames: int,
        channel: int | None = None,
        device: str = "cpu",
    ) -> None:
        """`device` is for a pretrained model that computes the features."""
        if settings.extractor == "existing":
            raise UserError(f"{model} was trained with --feats existing, so it cannot take audio")
        if not (settings.pitch or settings.kind == "plp"):
            # The two extractors agree, so a model needs no Kaldi where it is used.
            settings = settings.model_copy(update={"extractor": "native"})
        self.settings, self._max_frames = settings, max_frames
        self._channel = channel
        self._noted: set[str] = set()
        self._model = None
        if settings.model_source:
            self._model = HiddenStates(_feature_model(model), settings, device)

    def features(self, path: Path) -> Matrix | None:
        """(frames, features); None for digital silence, or a clip shorter than a frame."""
        with open_recording(path.stem, path) as audio:
            return self.of_audio(path, audio, self.choose_channel(path, audio))

    def choose_channel(self, key: object, audio: Recording, own: int | None = None) -> int:
        """The segment's `own` channel, or the user's, or else the model's if it holds the speech.

        Logs the choice, and any resampling, the first time that each occurs.
        """
        channel = self._channel if own is None else own
        if channel is None:
            default = min(self.settings.channel, audio.channels - 1)
            channel = speech_channel(audio, default)
            if audio.channels > 1:
                reason = (
                    "" if channel == default else f", as channel {default} seems to lack speech"
                )
                note = f"using channel {channel} of {audio.channels}-channel audio{reason}"
                self._note(logging.INFO, note, key)
        if not 0 <= channel < audio.channels:
            raise UserError(f"{key}: {no_such_channel(channel, audio.channels)}")
        if audio.rate > (rate := self.settings.rate):
            self._note(logging.INFO, f"resampling from {audio.rate} Hz to {rate} Hz", key)
        self.warn_of_low_rate(key, audio.rate)
        return channel

    def warn_of_low_rate(self, key: object, rate: int) -> None:
        if rate < (trained := self.settings.rate):
            note = (
                f"resampling from {rate} Hz to {trained} Hz: the model was trained at "
                f"{trained / 1000:g} kHz and this audio is {rate / 1000:g} kHz, so expect errors"
            )
            self._note(logging.WARNING, note, key)

    def _note(self, level: int, note: str, key: object) -> None:
        if note not in self._noted:
            self._noted.add(note)
            log.log(level, "%s (first seen in %s)", note, key)

    def of_audio(self, name: object, audio: Recording, channel: int) -> Matrix | None:
        """Like `features`, for one channel of a recording that is open."""
        settings = self.settings
        # The length is checked before the audio is read into memory.
        frames = settings.count_frames(-(-len(audio) * settings.rate // audio.rate))
        if frames > self._max_frames:
            limit = self._max_frames * settings.frame_shift / 1000
            raise UserError(
                f"{name}: longer than the {limit:g} s that this model takes at once; "
                "split it into shorter recordings"
            )
        samples = audio.mono(channel).mono(0, settings.rate)
        has_frames = settings.count_frames(len(samples)) > 0
        return compute(samples, settings, self._model) if has_frames and np.any(samples) else None


def _feature_model(model: Path) -> Source:
    require_transformers(str(model))
    folder = open_final(model)[0] / FINAL_FOLDER
    try:
        return Source.read(folder)
    except FileNotFoundError:
        raise UserError(
            f"{folder} is missing; copy the whole model again, or run its recipe with --stage 3"
        ) from None
