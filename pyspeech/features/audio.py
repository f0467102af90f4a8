"""Audio of any common kind as 16-bit samples, the only kind that Kaldi reads."""

import io
import logging
import os
import re
import shlex
import shutil
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import soundfile

from pyspeech.errors import UserError
from pyspeech.features import containers
from pyspeech.kaldi import pipes

log = logging.getLogger(__name__)

# How far a segment may pass the end of its recording, in seconds, as in Kaldi.
_OVERSHOOT = 0.5
# What programs that cannot seek back write in place of a WAV's data size.
_UNKNOWN_SIZES = (0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF)
_FULL_SCALE = 32768
_BLOCK = 1 << 18
# An MP3 encoder adds a header frame and padding, which the decoder drops.
_MP3_SPARE_SAMPLES = 5 * 1152
_BYTES_IN_MEMORY = 1 << 24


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
            raise UserError(
                f"there is no channel {channel}; the audio has {self.channels}, counted from 0"
            )
        samples = self.samples[:, channel]
        ratio = Fraction(rate, self.rate) / Fraction(str(speed))
        if ratio == 1 or not len(samples):
            return samples
        from scipy import signal  # Slow to import, and most corpora never need it.

        up, down = ratio.limit_denominator(5000).as_integer_ratio()
        taps = _lowpass(max(up, down))
        return to_int16(signal.resample_poly(samples.astype(np.float32), up, down, window=taps))


def segment_slice(start: float, end: float | None, length: int, rate: int) -> slice:
    """Find a segment's samples in a recording that has so many."""
    duration = length / rate
    end = duration if end is None else end
    if start >= duration or end > duration + _OVERSHOOT:
        raise UserError(
            f"the segment from {start:g} to {end:g} s does not fit its recording of "
            f"{duration:g} s; correct `segments`"
        )
    return slice(*(int(time * rate + 0.5) for time in (start, end)))


@cache
def _lowpass(factor: int) -> np.ndarray:
    """Design a filter flat to 85% of the lower Nyquist frequency, and 65 dB down at 105%."""
    from scipy import signal

    taps = signal.firwin(48 * factor + 1, 0.95 / factor, window=("kaiser", 7.0))
    return np.asarray(taps, np.float32)


def to_int16(samples: np.ndarray) -> np.ndarray:
    """Round and clip samples that are on the 16-bit scale."""
    return np.asarray(np.rint(samples).clip(-_FULL_SCALE, _FULL_SCALE - 1), np.int16)


def read_audio(key: str, location: str) -> Audio:
    """Read a value of wav.scp: a file, `COMMAND |`, or `ARCHIVE:OFFSET` as wav-copy writes."""
    audio = _read(key, location)
    if not len(audio.samples):
        raise UserError(f"{key} at {location}: the audio holds no samples")
    return audio


def read_file(path: Path) -> Audio:
    """Read an audio file, which may hold no samples. Its name is never taken for a command."""
    return _read(path.stem, path)


def _read(key: str, location: str | Path) -> Audio:
    blocks: list[np.ndarray] = []
    rate, channels = stream_audio(key, location, blocks.append)
    return Audio(np.concatenate([np.empty((0, channels), np.int16), *blocks]), rate)


def stream_audio(
    key: str, location: str | Path, take: Callable[[np.ndarray], object]
) -> tuple[int, int]:
    """Hand over int16 `(samples, channels)` a block at a time. Return the rate and the channels.

    A string is a value of wav.scp, and a path is a file.
    """
    with _opened(key, location) as (sound, whole):
        length, peak = 0, 0.0
        while len(block := sound.read(_BLOCK, "float32", always_2d=True)):
            if not np.isfinite(block).all():
                raise UserError("the audio holds NaN or infinite samples")
            peak = max(peak, np.abs(block).max())
            length += len(block)
            take(to_int16(block * _FULL_SCALE))
        if length and (not whole or length < sound.frames):
            seconds = length / sound.samplerate
            log.warning(f"{key} at {location}: cut short; using the {seconds:g} s that are there")
        # Lossy codecs overshoot a little; much more means that the floats are on another scale.
        if peak > 2:
            log.warning(f"{key} at {location}: samples reach {peak:g}, and are clipped to [-1, 1]")
        return sound.samplerate, sound.channels


def read_sample_rate(key: str, location: str) -> int:
    """Read only the rate of a value of wav.scp."""
    with _opened(key, location) as (sound, _):
        return int(sound.samplerate)


def scratch_file() -> BinaryIO:
    """A temporary file, which stays in memory while it is small."""
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))


@contextmanager
def _opened(key: str, location: str | Path) -> Iterator[tuple[soundfile.SoundFile, bool]]:
    """Open audio, and tell whether it is whole: libsndfile reads a cut file without a word."""
    try:
        with ExitStack() as stack:
            opener = _open_file if isinstance(location, Path) else _open_bytes
            stream = opener(str(location), stack)
            magic = stream.read(4)
            whole = True
            if magic in (b"RIFF", b"RIFX"):
                stream, whole = _check_wav(stream, "<" if magic == b"RIFF" else ">", stack)
            elif magic == b"NIST":
                whole = _check_sphere(stream)
            elif magic == b"OggS":
                whole = containers.ogg_is_whole(stream)
            elif not magic:
                raise UserError("it is empty")
            yield _decoder(stream, str(location), stack), whole
    except UserError as error:
        raise UserError(f"{key} at {location}: {error}") from None
    except OSError as error:
        raise UserError(f"{key} at {location}: {error.strerror or error}") from None
    except soundfile.LibsndfileError as error:
        raise UserError(
            f"{key} at {location}: not readable as audio ({error.error_string.rstrip('.')}); "
            "copy it again, convert it to WAV or FLAC, or install ffmpeg for a file such as M4A"
        ) from None


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Keep soundfile from seeking after each read, which upsets the MP3 decoder."""
        return False


def _decoder(stream: BinaryIO, location: str, stack: ExitStack) -> soundfile.SoundFile:
    """libsndfile, or else FFmpeg for what libsndfile would read only in part, or not at all."""
    convertible = os.path.isfile(location) and shutil.which("ffmpeg")
    samples, chained = containers.mp3_samples(stream), containers.ogg_is_chained(stream)
    stream.seek(0)
    try:
        sound = stack.enter_context(_Sound(stream))
    except soundfile.LibsndfileError:
        if not convertible:
            raise
    else:
        if not (chained or (sound.format == "MP3" and samples > sound.frames + _MP3_SPARE_SAMPLES)):
            return sound
        if not convertible:
            raise UserError(
                f"only its first {sound.frames / sound.samplerate:.0f} s could be read, as it is "
                "joined from parts or lacks its length; convert it to WAV or FLAC, or give it as "
                "a file and install ffmpeg"
            )
    return stack.enter_context(_Sound(_convert(location, stack)))


def _open_bytes(location: str, stack: ExitStack) -> BinaryIO:
    pipes.check_allowed(location)
    if pipes.is_command(location):
        with pipes.reading(location.removesuffix("|")) as output:
            return _copy(output, stack)
    if entry := re.fullmatch(r"(.+):([0-9]{1,18})", location):
        with open(entry[1], "rb") as archive:
            archive.seek(int(entry[2]))
            header = archive.read(8)
            if not header.startswith(b"RIFF"):
                raise UserError(f"found {header!r} where a WAV file should begin")
            return io.BytesIO(header + archive.read(int.from_bytes(header[4:], "little")))
    return _open_file(location, stack)


def _open_file(location: str, stack: ExitStack) -> BinaryIO:
    with open(location, "rb") as named:
        if not named.seekable():
            return _copy(named, stack)
        # A stream without a name, as soundfile would judge the format by an ending such as .raw.
        return stack.enter_context(open(os.dup(named.fileno()), "rb"))


def _copy(stream: BinaryIO, stack: ExitStack) -> BinaryIO:
    """Copy a stream to where it can be rewound and mended."""
    copy = stack.enter_context(scratch_file())
    shutil.copyfileobj(stream, copy)
    copy.seek(0)
    return copy


def _convert(path: str, stack: ExitStack) -> BinaryIO:
    """Have FFmpeg decode a format that libsndfile lacks."""
    # A playlist could name addresses, and a file's name could look like one.
    command = "ffmpeg -v error -protocol_whitelist file -i " + shlex.quote(f"file:{path}")
    try:
        with pipes.reading(f"{command} -f au -") as output:
            return _copy(output, stack)
    except UserError as error:
        raise UserError(f"not readable as audio: {error}") from None


def _check_wav(stream: BinaryIO, order: str, stack: ExitStack) -> tuple[BinaryIO, bool]:
    """Compare the data's size with the header's, and fill that in where it was left open."""
    length = stream.seek(0, io.SEEK_END)
    stream.seek(12)
    while len(chunk := stream.read(8)) == 8:
        name, size = struct.unpack(order + "4sI", chunk)
        start = stream.tell()
        if name == b"data" and size in _UNKNOWN_SIZES:
            stream.seek(0)
            mended = _copy(stream, stack)
            for position in (4, start - 4):
                mended.seek(position)
                mended.write(struct.pack(order + "I", min(length - position - 4, 0xFFFFFFFF)))
            return mended, True
        if name == b"data":
            return stream, start + size <= length
        stream.seek(size + size % 2, io.SEEK_CUR)
    return stream, True


def _check_sphere(stream: BinaryIO) -> bool:
    header = stream.read(1020)
    if re.search(rb"sample_coding .*shorten", header):
        raise UserError(
            "SPHERE compressed with shorten needs sph2pipe; in wav.scp, write "
            "`sph2pipe -f wav FILE |`"
        )
    fields = dict(re.findall(rb"(\w+) -(?:i|s\d+) (\d+)", header))
    size = 1
    for name in (b"sample_count", b"channel_count", b"sample_n_bytes"):
        size *= int(fields.get(name, 1))
    return stream.seek(0, io.SEEK_END) >= 1024 + size
