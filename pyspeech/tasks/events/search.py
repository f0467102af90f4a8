"""From network input of any length to timed events, by CTC's likeliest path."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pyspeech.data.inputs import Matrix
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.inference.exported import is_exported, open_exported
from pyspeech.inference.runner import Key, Runner, Windows
from pyspeech.kaldi.ctm import TimedWord
from pyspeech.search import ctc_search
from pyspeech.tasks.events.settings import EventsConfig

if TYPE_CHECKING:
    from pyspeech.tasks.base.network import Network

_WINDOW = 1500
"""The frames of input that the network scores at once, apart from their context."""
_CONTEXT = 200
"""The frames on either side of a window, for an encoder whose receptive field has no bound."""


def open_runner(config: EventsConfig, folder: Path, device: str) -> Runner:
    if is_exported(folder):
        return open_exported(folder, device)
    from pyspeech.tasks.base.ctc.model import load_ctc_model

    model = load_ctc_model(folder / WEIGHTS_FILE, config.model, device)
    return model.runner(windows_for(model))


def windows_for(model: "Network") -> Windows:
    return model.windows_of(_WINDOW, _CONTEXT, model.subsampling)


def find_events(
    config: EventsConfig, runner: Runner, inputs: Iterable[tuple[Key, Matrix]]
) -> Iterator[tuple[Key, list[TimedWord]]]:
    """The events in each (frames, features) of network input."""
    shift = config.features.frame_shift / 1000 * config.input.skip
    step, labels = shift * config.model.subsampling, config.events.vocabulary.tokens

    def events(log_probs: Matrix, seconds: float) -> Iterator[TimedWord]:
        path = ctc_search.greedy(log_probs)
        runs = zip(path.symbols, path.times or (), path.confidences or (), strict=True)
        for token, (first, end), confidence in runs:
            if labels[token] in config.events.classes:
                yield TimedWord(labels[token], first * step, min(end * step, seconds), confidence)

    for (key, frames), outputs in runner.run(((key, len(x)), x) for key, x in inputs):
        yield key, list(events(outputs["log_probs"], frames * shift)) if frames else []
