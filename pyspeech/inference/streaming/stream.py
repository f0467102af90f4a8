"""One stream of audio, from its samples to partial and final words."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyspeech.errors import UserError
from pyspeech.features.audio import FULL_SCALE, to_int16
from pyspeech.features.loudness import Loudness
from pyspeech.inference.front_end import Piece
from pyspeech.inference.runner import NO_INPUT, Outputs
from pyspeech.inference.streaming.pipeline import Block, Pipeline, StreamingModel
from pyspeech.inference.transcript import StreamResult, Transcript, Utterance
from pyspeech.search.incremental import IncrementalSearch

PAUSE, MIN_PAUSE, MAX_PAUSE = 1.0, 0.1, 10.0
MIN_RATE, MAX_RATE, RATE_STEP = 4000, 192_000, 25
# In seconds. A long utterance ends at the first short pause, or else is cut. So memory is bounded.
_LONG, _SHORT_PAUSE, _LONGEST = 20.0, 0.2, 30.0
_LONGEST_SILENCE = 10.0

Finish = Callable[[Utterance, Piece, Outputs], Transcript]


class Stream:
    """`Transcriber.stream` makes one. Its results are the same however the audio is cut up."""

    def __init__(
        self,
        model: StreamingModel,
        new_search: Callable[[], IncrementalSearch],
        finish: Finish,
        *,
        key: str,
        rate: int,
        pause: float,
    ) -> None:
        if rate != model.features.rate and not (
            MIN_RATE <= rate <= MAX_RATE and not rate % RATE_STEP
        ):
            raise UserError(
                f"a stream's rate must be a multiple of {RATE_STEP} from {MIN_RATE} to {MAX_RATE} "
                f"Hz, not {rate}"
            )
        if not MIN_PAUSE <= pause <= MAX_PAUSE:
            raise UserError(f"the pause must be {MIN_PAUSE:g} to {MAX_PAUSE:g} s, not {pause:g}")
        self.rate, self.look_ahead = rate, model.look_ahead
        self._model, self._new_search, self._finish = model, new_search, finish
        self._key, self._pause = key, pause
        self._pipeline: Pipeline | None = Pipeline(model, int(rate))
        self._half_sample = b""
        self._utterances = self._frames = 0
        self._begin_utterance()

    def accept(self, samples: ArrayLike | bytes) -> list[StreamResult]:
        """Take the next mono samples: int16, floats within ±1, or little-endian 16-bit bytes."""
        return list(self._results(self._open().push(self._as_int16(samples))))

    def finish(self) -> list[StreamResult]:
        """End the stream, and give the results that were waiting for more audio."""
        results = [*self._results(self._open().flush()), *self._end_utterance()]
        self._pipeline = None
        return results

    def _open(self) -> Pipeline:
        if self._pipeline is None:
            raise UserError("this stream has finished; start another with `stream()`")
        return self._pipeline

    def _as_int16(self, samples: ArrayLike | bytes) -> NDArray[np.int16]:
        """Always a copy, since a sound library reuses its buffer."""
        if isinstance(samples, bytes | bytearray):
            data = self._half_sample + bytes(samples)
            self._half_sample = data[len(data) // 2 * 2 :]
            return np.frombuffer(data, "<i2", len(data) // 2)
        array = np.asarray(samples)
        if array.shape[1:] not in ((), (1,)) or not array.ndim:
            raise UserError(f"expected the samples of one channel, not the shape {array.shape}")
        if array.dtype == np.int16:
            return array.flatten()
        # Resampled or decoded audio may pass full scale a little.
        if array.dtype.kind != "f" or not (np.abs(array) <= 2).all():
            raise UserError("expected int16 samples, or floats within ±1; convert or scale them")
        return to_int16(FULL_SCALE * array.ravel().astype(np.float32))

    def _begin_utterance(self) -> None:
        self._search, self._first_frame = self._new_search(), self._frames
        self._blocks: list[Block] = []
        self._shown: tuple[str, ...] = ()
        self._speech_began: float | None = None

    @property
    def _heard(self) -> float:
        return round(self._frames * self._model.shift, 3)

    @property
    def _utterance_key(self) -> str:
        return f"{self._key}-{self._utterances + 1:06}"

    def _results(self, blocks: Iterable[Block]) -> Iterator[StreamResult]:
        for block in blocks:
            self._blocks.append(block)
            self._frames += len(block.log_energy)
            partial = self._search.advance(block.outputs)
            silence = partial.silent_frames * self._model.frames_per_output * self._model.shift
            if partial.words and self._speech_began is None:
                self._speech_began = self._heard
            if self._has_ended(bool(partial.words), silence):
                yield from self._end_utterance()
            elif partial.words != self._shown:
                self._shown = partial.words
                yield StreamResult(self._utterance_key, partial.words, self._heard)

    def _has_ended(self, has_words: bool, silence: float) -> bool:
        length = (self._frames - self._first_frame) * self._model.shift
        if self._speech_began is None:
            return length >= (_LONGEST_SILENCE if silence >= _SHORT_PAUSE else _LONGEST)
        spoken = self._heard - self._speech_began
        pause = self._pause if has_words else _LONGEST_SILENCE
        if spoken >= _LONG:
            pause = min(pause, _SHORT_PAUSE)
        return silence >= pause - 1e-6 or spoken >= _LONGEST

    def _end_utterance(self) -> list[StreamResult]:
        """The model's own search, with any rescoring, gives the final words."""
        results = []
        if self._blocks:
            transcript = self._final_transcript()
            words = tuple(word.word for word in transcript.words)
            if words or self._shown:
                results = [StreamResult(self._utterance_key, words, self._heard, transcript)]
                self._utterances += 1
        self._begin_utterance()
        return results

    def _final_transcript(self) -> Transcript:
        blocks, shift = self._blocks, self._model.shift
        outputs = {n: np.concatenate([b.outputs[n] for b in blocks]) for n in blocks[0].outputs}
        power = np.exp(np.concatenate([block.log_energy for block in blocks]), dtype=np.float64)
        loud = Loudness(power, self._model.features.shift_samples).is_loud()
        start = round(self._first_frame * shift, 3)
        piece = Piece(start, self._heard, NO_INPUT, np.arange(len(power)), loud, shift)
        utterance = Utterance(self._utterance_key, self._key, None, start, self._heard)
        return self._finish(utterance, piece, outputs)
