"""A trained detector, from audio files to timed events."""

from pathlib import Path

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import network_input
from pyspeech.experiment.final import open_final_of
from pyspeech.features import cmvn
from pyspeech.inference.audio_input import AudioInput
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.tasks.events.search import Search
from pyspeech.tasks.events.settings import EventsConfig

MAX_FRAMES = 720_000
"""Of one file: two hours at 10 ms. Its samples and features are held whole."""


class Detector:
    def __init__(self, model: str | Path, *, channel: int | None = None) -> None:
        """`model` is a `final` folder, or the experiment that holds one."""
        folder, self._config = open_final_of(EventsConfig, model, "events")
        self._audio = AudioInput(Path(model), self._config.features, MAX_FRAMES, channel)
        self._prior, self._search = CmvnPrior.read(folder), Search(self._config, folder)

    def detect(self, audio: str | Path) -> list[TimedWord]:
        """The events in a file, in order, each with its peak probability."""
        if (features := self._audio.features(Path(audio))) is None:
            return []
        settings = self._config.features
        kept, shift = self._prior.audible(features, settings), settings.frame_shift / 1000
        features = features[kept]
        statistics = self._prior.adapted(cmvn.statistics(features), settings)

        def placed(event: TimedWord) -> TimedWord:
            edges = round(event.start / shift), round(event.end / shift) - 1
            first, last = kept.take(edges, mode="clip").tolist()
            return TimedWord(event.word, first * shift, (last + 1) * shift, event.confidence)

        inputs = network_input(features, self._config.input, statistics)
        return list(map(placed, self._search(inputs)))
