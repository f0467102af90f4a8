"""From network input of any length to timed events, by CTC's likeliest path."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from pyspeech.data.inputs import Matrix
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.base.network import padded
from pyspeech.tasks.events.settings import EventsConfig

_WINDOW = 1500
"""The frames of input that the network scores at once, apart from their context."""
_CONTEXT = 200
"""The frames on either side of a window, for an encoder whose reach has no bound."""


class Search:
    def __init__(self, config: EventsConfig, folder: Path) -> None:
        self._config = config
        self._model = AsrModel.load(folder / WEIGHTS_FILE, config.recogniser)

    def __call__(self, inputs: Matrix) -> list[TimedWord]:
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
