"""Network input for speakers: the frames that hold speech, normalised without any label."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import FeatureSet, Matrix, network_input
from pyspeech.features.silence import has_signal
from pyspeech.features.vad import is_speech, log_energy
from pyspeech.tasks.speaker.settings import SpeakerConfig


def speech_frames(features: Matrix, config: SpeakerConfig) -> NDArray[np.bool_]:
    """An utterance in which no speech is found keeps all its frames."""
    if not (kept := has_signal(features, config.features)).any():
        kept = ~kept
    if config.vad:
        speech = is_speech(log_energy(features[kept], config.features), config.vad)
        kept[kept.copy()] = speech if speech.any() else True
    return kept


def speech_input(features: Matrix, config: SpeakerConfig) -> Matrix:
    return network_input(features[speech_frames(features, config)], config.input, None)


class SpeechSet(FeatureSet):
    """An utterance's `length` counts silence too, and so is only a bound."""

    def __init__(self, folder: Path, config: SpeakerConfig) -> None:
        super().__init__(folder, config.input)
        self._config = config

    def read(self, utterance: str) -> Matrix:
        return speech_input(self.read_stored(utterance), self._config)
