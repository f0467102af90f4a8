"""A trained detector, from audio files to timed events."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import Matrix, network_input
from pyspeech.experiment.final import open_final_of
from pyspeech.features import cmvn
from pyspeech.inference.audio_input import AudioInput
from pyspeech.inference.runner import NO_INPUT
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.tasks.events.search import find_events, open_runner
from pyspeech.tasks.events.settings import EventsConfig

MAX_FRAMES = 720_000
"""Of one file: two hours at 10 ms. Its samples and features are held whole."""


class Detector:
    def __init__(
        self, model: str | Path, *, channel: int | None = None, device: str = "cpu"
    ) -> None:
        """`model` is a `final` folder, the experiment that holds one, or an exported model."""
        folder, self._config = open_final_of(EventsConfig, model, "events")
        self._audio = AudioInput(Path(model), self._config.features, MAX_FRAMES, channel, device)
        self._prior, self._runner = (
            CmvnPrior.read(folder),
            open_runner(self._config, folder, device),
        )

    def detect(self, audio: str | Path) -> list[TimedWord]:
        """The events in a file, in order, each with its peak probability."""
        [events] = self.files([Path(audio)])
        return events

    def files(self, files: Iterable[Path]) -> Iterator[list[TimedWord]]:
        """The same for several files, which go through the network together."""
        for kept, events in find_events(self._config, self._runner, map(self._inputs, files)):
            yield [self._placed(event, kept) for event in events]

    def _inputs(self, path: Path) -> tuple[NDArray[np.intp], Matrix]:
        """The places of the frames that are not digital silence, and their network input."""
        if (features := self._audio.features(path)) is None:
            return np.arange(0), NO_INPUT
        kept = self._prior.audible(features, self._config.features)
        features = features[kept]
        statistics = self._prior.adapted(cmvn.statistics(features), self._config.features)
        return kept, network_input(features, self._config.input, statistics)

    def _placed(self, event: TimedWord, kept: NDArray[np.intp]) -> TimedWord:
        """From an event's times among the kept frames to its times in the file."""
        shift = self._config.features.frame_shift / 1000
        edges = round(event.start / shift), round(event.end / shift) - 1
        first, last = kept.take(edges, mode="clip").tolist()
        return TimedWord(event.word, first * shift, (last + 1) * shift, event.confidence)
