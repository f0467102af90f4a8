"""Network input from stored features: CMVN, deltas, splicing and frame stacking."""

import functools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyspeech.data.settings import InputSettings
from pyspeech.data.speech_mean import measure_speech_mean, read_speech_mean
from pyspeech.errors import UserError
from pyspeech.features import cmvn
from pyspeech.features.running_mean import RunningMean
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.indexed import IndexedTable
from pyspeech.kaldi.rows import read_rows
from pyspeech.kaldi.tables import read_lengths

Matrix = NDArray[np.float32]

_DELTA_WINDOW = np.arange(-2, 3) / 10


def add_deltas(features: Matrix, order: int) -> Matrix:
    """Append regression coefficients over ±2 frames, as Kaldi's `add-deltas` does."""
    parts, window = [features], np.ones(1)
    for _ in range(order):
        window = np.convolve(window, _DELTA_WINDOW)
        padded = _repeat_edges(features, len(window) // 2)
        parts.append(sliding_window_view(padded, len(window), axis=0) @ window.astype(np.float32))
    return np.hstack(parts) if order else features


def splice(features: Matrix, context: int) -> Matrix:
    """Join each frame with its neighbours, repeating the edges.

    The result, (frames, (2 × context + 1) × features), is a read-only view that takes no more
    memory than the input.
    """
    width = features.shape[1]
    padded = _repeat_edges(features, context).reshape(-1)
    return sliding_window_view(padded, (2 * context + 1) * width)[::width]


def stack(features: Matrix, frames: int, skip: int) -> Matrix:
    """Stack `frames` consecutive frames at every `skip`th frame, padding with the last one."""
    if frames == 1:
        return features[::skip]
    rows = np.arange(0, len(features), skip)[:, None] + np.arange(frames)
    return features.take(rows, axis=0, mode="clip").reshape(len(rows), -1)


def network_input(
    features: Matrix, settings: InputSettings, speaker: NDArray[np.float64] | None
) -> Matrix:
    """Apply the `input` settings, given the speaker's CMVN statistics if they are needed.

    Running normalisation takes the mean of the training speech in their place.
    """
    return with_context(_normalised(features, settings, speaker), settings)


def with_context(normalised: Matrix, settings: InputSettings) -> Matrix:
    """Apply the `input` settings that follow CMVN."""
    features = add_deltas(normalised, settings.deltas)
    spliced = splice(features, settings.splice) if settings.splice else features
    return stack(spliced, settings.stack, settings.skip)


def _normalised(
    features: Matrix, settings: InputSettings, speaker: NDArray[np.float64] | None
) -> Matrix:
    if settings.cmvn == "corpus":
        return features
    if settings.cmvn == "running":
        assert speaker is not None
        return RunningMean(speaker)(features)
    by_speaker = speaker if settings.cmvn == "speaker" else None
    statistics = cmvn.statistics(features) if by_speaker is None else by_speaker
    return cmvn.normalise(features, statistics, variance=settings.variance)


def _repeat_edges(features: Matrix, context: int) -> Matrix:
    return features.take(np.arange(-context, len(features) + context), axis=0, mode="clip")


class FeatureSet:
    """The utterances of a data directory with features. Only their lengths are in memory."""

    def __init__(self, folder: Path, settings: InputSettings, model: Path | None = None) -> None:
        """`model` is the folder of the trained model that will take the input, if there is one."""
        self.folder, self._model = folder, model
        self.settings = settings
        self.frames = read_lengths(folder / "utt2num_frames")
        self.utt2spk = IndexedTable(folder / "utt2spk")
        self._locations = IndexedTable(folder / "feats.scp")
        self._cmvn = IndexedTable(folder / "cmvn.scp")
        self._statistics = functools.lru_cache(maxsize=4096)(self._read_statistics)

    def _read_statistics(self, speaker: str) -> NDArray[np.float64]:
        return read_matrix(speaker, self._cmvn[speaker])

    def read(self, utterance: str) -> Matrix:
        """An utterance's network input: (frames, features)."""
        return network_input(self.read_stored(utterance), self.settings, self._speaker(utterance))

    def read_unspliced(self, utterance: str) -> Matrix:
        """An utterance with CMVN and deltas, but before splicing and stacking."""
        features = _normalised(self.read_stored(utterance), self.settings, self._speaker(utterance))
        return add_deltas(features, self.settings.deltas)

    def read_stored(self, utterance: str, rows: NDArray[np.int64] | None = None) -> Matrix:
        """An utterance's frames as stage 1 left them, or only some `rows`, in rising order."""
        if (location := self._locations.get(utterance)) is None:
            raise UserError(f"{self.folder}/feats.scp has lost {utterance}; run with --stage 1")
        if (found := read_rows(location, rows, self.frames[utterance])) is not None:
            return found.astype(np.float32, copy=False)
        features = read_matrix(utterance, location).astype(np.float32, copy=False)
        if len(features) != self.frames[utterance]:
            raise UserError(
                f"{utterance}: {location} holds {len(features)} frames, but held "
                f"{self.frames[utterance]} when stage 1 ran; run from --stage 1"
            )
        return features if rows is None else features[rows]

    @functools.cached_property
    def _speech_mean(self) -> NDArray[np.float64]:
        """Until a model holds it, it comes from the training set's features, beside this set's."""
        if self._model:
            return read_speech_mean(self._model)
        return measure_speech_mean(self.folder.with_name("train"))

    def _speaker(self, utterance: str) -> NDArray[np.float64] | None:
        if self.settings.cmvn == "running":
            return self._speech_mean
        by_speaker = self.settings.cmvn == "speaker"
        return self._statistics(self.utt2spk[utterance]) if by_speaker else None

    def length(self, utterance: str) -> int:
        """The number of frames in an utterance's network input."""
        return -(-self.frames[utterance] // self.settings.skip)

    def mean_and_deviation(self, utterances: Iterable[str]) -> tuple[Matrix, Matrix]:
        """Each input's mean and standard deviation over some utterances."""
        # The centre frame's statistics are reused for the spliced copies, which differ only at the
        # edges.
        copies = (2 * self.settings.splice + 1) * self.settings.stack
        total = np.sum(
            [
                cmvn.statistics(np.hsplit(self.read(utterance), copies)[self.settings.splice])
                for utterance in utterances
            ],
            axis=0,
        )
        mean, square = total[:, :-1] / total[0, -1]
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-8))
        mean, deviation = np.tile([mean, deviation], copies).astype(np.float32)
        return mean, deviation
