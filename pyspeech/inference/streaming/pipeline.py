"""From a stream of samples to blocks of a network's output."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import Matrix, with_context
from pyspeech.data.settings import InputSettings
from pyspeech.features import native
from pyspeech.features.audio import RESAMPLING_REACH, Audio
from pyspeech.features.running_mean import RunningMean
from pyspeech.features.settings import FeatureSettings
from pyspeech.features.silence import DIGITAL_SILENCE
from pyspeech.features.vad import log_energy
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.inference.streaming.blocks import Blocking, Blocks
from pyspeech.nn.encoders.settings import ReceptiveField

# In seconds. The network reads its whole receptive field for each block, so it takes longer ones.
_FEATURE_BLOCK, _NETWORK_BLOCK = 0.04, 0.12


@dataclass(frozen=True)
class StreamingModel:
    """What all the streams of one model share."""

    features: FeatureSettings
    input: InputSettings
    field: ReceptiveField
    runner: Runner
    frames_per_output: int
    """Frames of features for each frame of the network's output."""
    speech_mean: NDArray[np.float64] | None
    """For running normalisation."""
    quiet_frame: Matrix
    """It stands in for digital silence, which the network has never seen."""

    @property
    def shift(self) -> float:
        """Seconds between frames of features."""
        return self.features.shift_samples / self.features.rate

    @property
    def blocking(self) -> Blocking:
        """The network's blocks, in frames of features."""
        skip, margin = self.input.skip, 2 * self.input.deltas + self.input.splice
        left = self.field.left * skip + margin
        right = max(0, (self.field.right - 1) * skip + self.input.stack + margin)
        step = round(_NETWORK_BLOCK / self.shift)
        return Blocking.aligned(max(1, step), left, right, self.field.chunk * skip)

    @property
    def look_ahead(self) -> float:
        """The most seconds of later audio that a frame of the network's output depends on."""
        rest_of_chunk = self.field.chunk * self.input.skip - self.frames_per_output
        overlap = max(0, self.features.window_samples - self.features.shift_samples)
        return (rest_of_chunk + self.blocking.right) * self.shift + overlap / self.features.rate


class Block(NamedTuple):
    outputs: Outputs
    log_energy: NDArray[np.floating[Any]]
    """For each frame of features that the outputs stand for."""


class Pipeline:
    """One stream's resampling, features, normalisation and network."""

    def __init__(self, model: StreamingModel, rate: int) -> None:
        self._model, self._rate = model, rate
        self._mean = None if model.speech_mean is None else RunningMean(model.speech_mean)
        settings = model.features
        size, shift = settings.window_samples, settings.shift_samples
        step = max(1, round(_FEATURE_BLOCK / model.shift)) * shift
        left = 0 if settings.snip_edges else size
        self._stages: list[Blocks[Any]] = [
            Blocks(Blocking.aligned(step, left, max(0, size - shift), shift), self._features),
            Blocks(model.blocking, self._network),
        ]
        if rate != settings.rate:
            reach = -(-RESAMPLING_REACH * rate // min(rate, settings.rate))
            period, step = Fraction(settings.rate, rate).denominator, round(_FEATURE_BLOCK * rate)
            blocking = Blocking.aligned(step, reach, reach, period)
            self._stages.insert(0, Blocks(blocking, self._resampled))

    def push(self, samples: NDArray[np.int16]) -> Iterator[Block]:
        return self._through(0, samples)

    def flush(self) -> Iterator[Block]:
        for number, stage in enumerate(self._stages):
            for result in stage.flush():
                yield from self._through(number + 1, result)

    def _through(self, first_stage: int, given: Any) -> Iterator[Block]:
        if first_stage == len(self._stages):
            yield given
        elif len(given):
            for result in self._stages[first_stage].push(given):
                yield from self._through(first_stage + 1, result)

    def _resampled(self, samples: np.ndarray, start: int, end: int) -> np.ndarray:
        rate = self._model.features.rate
        resampled = Audio(samples[:, None], self._rate).mono(0, rate)
        return resampled[start * rate // self._rate : end * rate // self._rate]

    def _features(self, samples: np.ndarray, start: int, end: int) -> np.ndarray:
        """Normalised frames, each with its log energy as a last column."""
        settings = self._model.features
        if not settings.count_frames(len(samples)):
            return np.empty(0)
        block = slice(start // settings.shift_samples, end // settings.shift_samples)
        frames = native.compute(samples, settings)[block]
        energy = log_energy(frames, settings)
        normalised = self._mean(frames) if self._mean else frames
        normalised[energy < DIGITAL_SILENCE] = self._model.quiet_frame
        return np.column_stack([normalised, energy.astype(np.float32)])

    def _network(self, frames: np.ndarray, start: int, end: int) -> Block:
        inputs = np.array(with_context(frames[:, :-1], self._model.input))
        outputs, [length] = self._model.runner.session(inputs[None], np.array([len(inputs)]))
        step = self._model.frames_per_output
        block = slice(start // step, min(end // step, length))
        kept = {name: values[0, block].copy() for name, values in outputs.items()}
        return Block(kept, frames[start:end, -1].copy())
