"""Recordings of any length, decoded once into a temporary file and read from it in parts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from pyspeech.features.audio import Audio, segment_slice, stream_audio
from pyspeech.features.sound_files import scratch_file

_SAMPLE_BYTES = 2
_BLOCK_VALUES = 1 << 20


@dataclass(frozen=True)
class Recording:
    """A recording, or a segment of it. It is sliced by samples, without reading any audio."""

    file: BinaryIO
    rate: int
    channels: int
    span: range
    vorbis_order: bool = False  # As in `Sound`.

    def __len__(self) -> int:
        return len(self.span)

    def __getitem__(self, part: slice) -> Self:
        return replace(self, span=self.span[part])

    @property
    def start(self) -> float:
        """In seconds from the beginning of the whole recording, like `end`."""
        return self.span.start / self.rate

    @property
    def end(self) -> float:
        return self.span.stop / self.rate

    def cut(self, start: float, end: float | None) -> Self:
        """Take a segment, as `Audio.cut` does."""
        return self[segment_slice(start, end, len(self), self.rate)]

    def mono(self, channel: int) -> Audio:
        """Read one channel, without holding the others."""
        step = _BLOCK_VALUES // self.channels
        samples = np.empty((len(self), 1), np.int16)
        for start in range(0, len(self), step):
            samples[start : start + step, 0] = self[start : start + step].load().samples[:, channel]
        return Audio(samples, self.rate)

    def load(self) -> Audio:
        width = self.channels * _SAMPLE_BYTES
        self.file.seek(self.span.start * width)
        samples = np.frombuffer(self.file.read(len(self) * width), np.int16)
        return Audio(samples.reshape(-1, self.channels), self.rate)


@contextmanager
def open_recording(key: str, location: str | Path) -> Iterator[Recording]:
    """Decode a file, or a value of wav.scp. Commands cannot seek, nor can lossy formats exactly."""
    with scratch_file() as file:
        sound = stream_audio(key, location, lambda block: file.write(block.tobytes()))
        span = range(file.tell() // (sound.channels * _SAMPLE_BYTES))
        yield Recording(file, sound.rate, sound.channels, span, sound.vorbis_order)
