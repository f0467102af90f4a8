"""Network input for speakers: the frames that hold speech, normalised without any label."""

from pathlib import Path

from pyspeech.data.inputs import FeatureSet, Matrix, network_input
from pyspeech.data.settings import InputSettings
from pyspeech.features.silence import has_signal
from pyspeech.features.vad import is_speech, log_energy
from pyspeech.tasks.speaker.settings import SpeakerConfig


def speech_input(features: Matrix, config: SpeakerConfig) -> Matrix:
    """An utterance in which no speech is found keeps all its frames."""
    if (sound := has_signal(features, config.features)).any():
        features = features[sound]
    if config.vad:
        speech = is_speech(log_energy(features, config.features), config.vad)
        features = features[speech] if speech.any() else features
    return network_input(features, config.input, None)


class SpeechSet(FeatureSet):
    """An utterance's `length` counts silence too, and so is only a bound."""

    def __init__(self, folder: Path, config: SpeakerConfig) -> None:
        super().__init__(folder, config.input)
        self._config, self._stored = config, FeatureSet(folder, InputSettings(cmvn="corpus"))

    def read(self, utterance: str) -> Matrix:
        return speech_input(self._stored.read(utterance), self._config)
