"""A trained recogniser, from audio files to words."""

from pathlib import Path

from pyspeech.data.inputs import network_input
from pyspeech.data.typical_speaker import TypicalSpeaker
from pyspeech.errors import UserError
from pyspeech.features import cmvn
from pyspeech.tasks import find_system
from pyspeech.tasks.audio_input import AudioInput
from pyspeech.tasks.final import open_final
from pyspeech.tasks.recognition.settings import RecogniserConfig
from pyspeech.tasks.recognition.system import Recogniser, read_search


class Transcriber:
    def __init__(self, model: Path) -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        folder, config = open_final(model)
        system = find_system(config.task)
        if not (issubclass(system, Recogniser) and isinstance(config, RecogniserConfig)):
            raise UserError(f"{model} is a model of the task {config.task}, which gives no words")
        self._audio = AudioInput(model, config.features, system.max_decoded_frames)
        self._input = config.input
        self._typical = TypicalSpeaker.read(folder)
        self._recognise = system.open_model(config, folder, [read_search(config, folder)])

    def transcribe(self, path: Path) -> list[str]:
        features = self._audio.features(path)
        if features is None:
            return []
        statistics = self._typical.adapted(cmvn.statistics(features))
        return self._recognise(network_input(features, self._input, statistics))[0]
