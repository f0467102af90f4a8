"""A trained speaker model, from audio files to embeddings."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE, open_final_of
from pyspeech.inference.audio_input import AudioInput
from pyspeech.inference.exported import is_exported, open_exported
from pyspeech.tasks.speaker.settings import MAX_FRAMES, SpeakerConfig
from pyspeech.tasks.speaker.speech import speech_input
from pyspeech.tasks.speaker.vectors import embed_each


class Embedder:
    def __init__(
        self, model: str | Path, *, channel: int | None = None, device: str = "cpu"
    ) -> None:
        """`model` is a `final` folder, the experiment that holds one, or an exported model."""
        self.folder, config = open_final_of(SpeakerConfig, model, "embeddings")
        self._config = config
        self._audio = AudioInput(Path(model), config.features, MAX_FRAMES, channel, device)
        # On one thread, as in stage 4, sums are rounded alike on any number of cores.
        self._exported = is_exported(self.folder)
        if self._exported:
            self._runner = open_exported(self.folder, device, threads=1)
        else:
            from pyspeech.tasks.speaker.model import SpeakerModel

            self._runner = SpeakerModel.load(self.folder / WEIGHTS_FILE, config, device).runner()

    def embed(self, audio: str | Path) -> Matrix:
        """A file's vector, before the back end."""
        with nullcontext() if self._exported else _one_torch_thread():
            [(_, vector)] = embed_each(self._runner, [(audio, self._input(audio))])
        return vector

    def files(self, files: Iterable[str | Path]) -> Iterator[Matrix]:
        """The same for several files. A GPU takes them in batches."""
        if self._runner.session.on_cpu:
            return map(self.embed, files)
        return (
            vector for _, vector in embed_each(self._runner, ((x, self._input(x)) for x in files))
        )

    def _input(self, audio: str | Path) -> Matrix:
        features = self._audio.features(Path(audio))
        if features is None:
            raise UserError(f"{audio}: silent, or shorter than a frame; give a recording of speech")
        return speech_input(features, self._config)


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
