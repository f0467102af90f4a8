"""A trained detector, from network input or audio files to timed events."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from pyspeech.data.inputs import Matrix, network_input
from pyspeech.data.typical_speaker import TypicalSpeaker
from pyspeech.features import cmvn
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.audio_input import AudioInput
from pyspeech.tasks.events.settings import EventsConfig
from pyspeech.tasks.final import WEIGHTS_FILE
from pyspeech.tasks.network import padded

MAX_FRAMES = 720_000
"""Of one file: two hours at 10 ms. Its samples and features are held whole."""
_WINDOW = 1500
"""The frames of input that the network scores at once, apart from their context."""
_CONTEXT = 200
"""The frames on either side of a window, for an encoder whose reach has no bound."""


class Detector:
    def __init__(self, config: EventsConfig, folder: Path, channel: int | None = None) -> None:
        self._config, self._folder, self._channel = config, folder, channel
        self._model = AsrModel.load(folder / WEIGHTS_FILE, config.recogniser)

    @cached_property
    def _audio(self) -> AudioInput:
        return AudioInput(self._folder, self._config.features, MAX_FRAMES, self._channel)

    def in_file(self, path: Path) -> list[TimedWord]:
        if (features := self._audio.features(path)) is None:
            return []
        settings, typical = self._config.features, TypicalSpeaker.read(self._folder)
        kept, shift = typical.audible(features, settings), settings.frame_shift / 1000
        features = features[kept]
        heard = cmvn.statistics(features)
        statistics = typical.as_loud_as(heard, settings).adapted(heard)

        def placed(event: TimedWord) -> TimedWord:
            edges = round(event.start / shift), round(event.end / shift) - 1
            first, last = kept.take(edges, mode="clip").tolist()
            return TimedWord(event.word, first * shift, (last + 1) * shift, event.confidence)

        inputs = network_input(features, self._config.input, statistics)
        return list(map(placed, self.detect(inputs)))

    def detect(self, inputs: Matrix) -> list[TimedWord]:
        """The events in (frames, features) of network input."""
        shift = self._config.features.frame_shift / 1000 * self._config.input.skip
        step, length = shift * self._model.subsampling, shift * len(inputs)
        events = self._config.events
        labels = events.vocabulary.tokens
        return [
            TimedWord(labels[token], first * step, min(end * step, length), confidence)
            for token, first, end, confidence in runs(windowed_log_probs(self._model, inputs))
            if labels[token] in events.classes
        ]


@torch.no_grad()
def windowed_log_probs(model: AsrModel, inputs: Matrix) -> Matrix:
    """(frames, features) to (⌈frames / subsampling⌉, labels), a window at a time.

    For an encoder of bounded reach, the result is that of the whole input at once.
    """
    factor, reach = model.subsampling, model.encoder.reach
    window, context = (-(-n // factor) for n in (_WINDOW, _CONTEXT if reach is None else reach))
    parts = []
    for start in range(0, -(-len(inputs) // factor), window):
        before = min(start, context)
        piece = inputs[(start - before) * factor : (start + window + context) * factor]
        memory, _ = model(*padded([piece]))
        parts.append(model.ctc_log_probs(memory)[0, before : before + window].numpy())
    return np.concatenate(parts)


def runs(log_probs: Matrix) -> Iterator[tuple[int, int, int, float]]:
    """The likeliest path's runs: label, first frame, the frame after it, and peak probability."""
    path = log_probs.argmax(axis=1)
    starts = np.flatnonzero(np.diff(path, prepend=-1))
    peaks = np.exp(np.maximum.reduceat(log_probs.max(axis=1), starts))
    ends = np.append(starts[1:], len(path))
    return zip(path[starts].tolist(), starts.tolist(), ends.tolist(), peaks.tolist(), strict=True)
