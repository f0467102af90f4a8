"""Audio of any common kind as 16-bit samples, the only kind that Kaldi reads."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.features.decoding import Sound
from pyspeech.features.sound_files import MAX_BYTES, TOO_LONG, open_sound, read_plain_wav

log = logging.getLogger(__name__)

# How far a segment may pass the end of its recording, in seconds, as in Kaldi.
OVERSHOOT = 0.5
FULL_SCALE = 32768
# The filter's length grows with the terms of the resampling ratio, so awkward ones are rounded.
_MAX_DOWN, _MAX_UP = 5000, 50_000
RESAMPLING_REACH = 24
"""How far the resampling filter sees to either side, in samples at the lower rate."""
_OUT_OF_MEMORY = "the audio does not fit in memory; split the recording, or allow more memory"


@dataclass(frozen=True)
class Audio:
    """A recording: int16 `(samples, channels)`, and its rate in Hz."""

    samples: np.ndarray
    rate: int

    @property
    def channels(self) -> int:
        return int(self.samples.shape[1])

    def cut(self, start: float, end: float | None) -> "Audio":
        """Take the part between two times in seconds. An end of None is the recording's."""
        return Audio(
            self.samples[segment_slice(start, end, len(self.samples), self.rate)], self.rate
        )

    def mono(self, channel: int, rate: int, speed: float = 1.0) -> np.ndarray:
        """Give one channel's int16 samples at a rate, played at a speed (which shifts pitch)."""
        if not 0 <= channel < self.channels:
            raise UserError(no_such_channel(channel, self.channels))
        samples = self.samples[:, channel]
        if rate == self.rate * speed or not len(samples):
            return samples
        from scipy import signal  # Slow to import, and most corpora never need it.

        ratio = Fraction(rate, self.rate) / Fraction(str(speed))
        up, down = ratio.limit_denominator(_MAX_DOWN).as_integer_ratio()
        if up > _MAX_UP:
            down, up = (1 / ratio).limit_denominator(_MAX_UP).as_integer_ratio()
        try:
            taps = _lowpass(max(up, down))
            return to_int16(signal.resample_poly(samples.astype(np.float32), up, down, window=taps))
        except MemoryError:
            raise UserError(f"resampled from {self.rate} to {rate} Hz, {_OUT_OF_MEMORY}") from None


def no_such_channel(channel: int, channels: int) -> str:
    return f"there is no channel {channel}; the audio has {channels}, numbered from 0"


def segment_slice(start: float, end: float | None, length: int, rate: int) -> slice:
    """Find a segment's samples in a recording of a given length."""
    duration = length / rate
    end = duration if end is None else end
    if start >= duration or end > duration + OVERSHOOT:
        raise UserError(
            f"the segment from {start:g} to {end:g} s does not fit its recording of "
            f"{duration:g} s; correct `segments`"
        )
    return slice(*(int(time * rate + 0.5) for time in (start, end)))


@lru_cache(maxsize=16)
def _lowpass(factor: int) -> np.ndarray:
    """Design a filter flat to 85% of the lower Nyquist frequency, and 65 dB down at 105%."""
    from scipy import signal

    taps = signal.firwin(2 * RESAMPLING_REACH * factor + 1, 0.95 / factor, window=("kaiser", 7.0))
    return np.asarray(taps, np.float32)


def to_int16(samples: np.ndarray) -> np.ndarray:
    """Round and clip samples that are on the 16-bit scale."""
    return np.asarray(np.rint(samples).clip(-FULL_SCALE, FULL_SCALE - 1), np.int16)


def read_audio(key: str, location: str) -> Audio:
    """Read a value of wav.scp: a file, `COMMAND |`, or `ARCHIVE:OFFSET` as wav-copy writes."""
    try:
        audio = _read(key, location)
    except MemoryError:
        raise UserError(f"{key} at {location}: {_OUT_OF_MEMORY}") from None
    if not len(audio.samples):
        raise UserError(f"{key} at {location}: the audio holds no samples")
    return audio


def _read(key: str, location: str) -> Audio:
    if plain := read_plain_wav(location):
        return Audio(*plain)
    blocks: list[np.ndarray] = []
    sound = stream_audio(key, location, blocks.append)
    return Audio(np.concatenate([np.empty((0, sound.channels), np.int16), *blocks]), sound.rate)


def stream_audio(key: str, location: str | Path, take: Callable[[np.ndarray], object]) -> Sound:
    """Pass int16 `(samples, channels)` to `take`, a block at a time. Return the finished sound.

    A string is a value of wav.scp, and a path is a file, whose name is never run as a command.
    """
    with open_sound(key, location) as sound:
        length, peak = 0, 0.0
        for block in sound.blocks:
            if block.dtype != np.int16:
                if not np.isfinite(block).all():
                    raise UserError("the audio holds NaN or infinite samples")
                peak = max(peak, np.abs(block).max())
                block = to_int16(block * FULL_SCALE)
            length += len(block)
            if length * sound.channels * block.itemsize > MAX_BYTES:
                raise UserError(TOO_LONG)
            take(block)
        if length and sound.is_cut(length):
            log.warning(
                f"{key} at {location}: cut short or damaged; "
                f"using the {length / sound.rate:g} s that could be read"
            )
        # Lossy codecs overshoot a little; much more means that the floats are on another scale.
        if peak > 2:
            log.warning(f"{key} at {location}: samples reach {peak:g}, and are clipped to [-1, 1]")
        return sound


def read_sample_rate(key: str, location: str) -> int:
    """Read only the rate of a value of wav.scp."""
    with open_sound(key, location) as sound:
        return sound.rate
