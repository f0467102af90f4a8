"""A trained recogniser, from audio files to words."""

from pathlib import Path

import numpy as np

from pyspeech.data.inputs import network_input
from pyspeech.data.typical_speaker import TypicalSpeaker
from pyspeech.errors import UserError
from pyspeech.features import cmvn
from pyspeech.features.audio import read_file
from pyspeech.features.extract import compute
from pyspeech.tasks import find_system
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
        features = config.features
        if features.extractor == "existing":
            raise UserError(f"{model} was trained with --feats existing, so it cannot take audio")
        if not (features.pitch or features.kind == "plp"):
            # The two extractors agree, so a model needs no Kaldi where it is used.
            features = features.model_copy(update={"extractor": "native"})
        self._features, self._input = features, config.input
        self._limit = system.max_decoded_frames
        self._typical = TypicalSpeaker.read(folder)
        self._recognise = system.open_model(config, folder, [read_search(config, folder)])

    def transcribe(self, path: Path) -> list[str]:
        audio = read_file(path)
        samples = audio.mono(min(self._features.channel, audio.channels - 1), self._features.rate)
        frames = self._features.count_frames(len(samples))
        if frames > self._limit:
            seconds = self._limit * self._features.frame_shift / 1000
            raise UserError(
                f"{path}: longer than the {seconds:g} s that this model decodes at once"
            )
        if not frames or not np.any(samples):
            return []
        features = compute(samples, self._features)
        statistics = self._typical.adapted(cmvn.statistics(features))
        return self._recognise(network_input(features, self._input, statistics))[0]
