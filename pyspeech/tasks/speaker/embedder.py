"""A trained speaker model, from audio files to embeddings."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import torch

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE, open_final_of
from pyspeech.inference.audio_input import AudioInput
from pyspeech.tasks.speaker.model import SpeakerModel
from pyspeech.tasks.speaker.settings import MAX_FRAMES, SpeakerConfig
from pyspeech.tasks.speaker.speech import speech_input


class Embedder:
    def __init__(
        self, model: str | Path, *, channel: int | None = None, device: str = "cpu"
    ) -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        self.folder, config = open_final_of(SpeakerConfig, model, "embeddings")
        self._config = config
        self._audio = AudioInput(Path(model), config.features, MAX_FRAMES, channel, device)
        self._model = SpeakerModel.load(self.folder / WEIGHTS_FILE, config, device)

    def embed(self, audio: str | Path) -> Matrix:
        """A file's vector, before the back end."""
        # On one thread, as in stage 4, sums are rounded alike on any number of cores.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            [(_, vector)] = self._model.embed([(audio, self._input(audio))])
        finally:
            torch.set_num_threads(threads)
        return vector

    def files(self, files: Iterable[str | Path]) -> Iterator[Matrix]:
        """The same for several files. A GPU takes them in batches."""
        if self._model.mean.is_cpu:
            return map(self.embed, files)
        return (vector for _, vector in self._model.embed((x, self._input(x)) for x in files))

    def _input(self, audio: str | Path) -> Matrix:
        features = self._audio.features(Path(audio))
        if features is None:
            raise UserError(f"{audio}: silent, or shorter than a frame; give a recording of speech")
        return speech_input(features, self._config)
