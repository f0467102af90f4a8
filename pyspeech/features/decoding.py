"""Decoding audio: libsndfile where it reads the whole file, and FFmpeg for everything else.

The two round differently, and FFmpeg decodes Opus only at 48 kHz, so moving a format from one to
the other would change the features of existing corpora.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO, cast

import numpy as np
import soundfile

from pyspeech.errors import UserError

MIN_RATE, MAX_RATE = 1000, 768_000
MAX_CHANNELS = 1024

_BLOCK_VALUES = 1 << 18
# libsndfile's length for a stream that states none, such as FLAC that was written to a pipe.
_UNKNOWN_LENGTH = (1 << 63) - 1
_FARTHEST_SEEK = 1 << 40
_MP3_FRAME = 1152
# The encoder's delay and padding, which a decoder drops if the header tells it to.
_MP3_PADDING = 5 * _MP3_FRAME


@dataclass(frozen=True)
class Sound:
    """Audio that is open for decoding."""

    rate: int
    channels: int
    # (samples, channels), as int16, or as float32 with a full scale of 1.
    blocks: Iterator[np.ndarray]
    # Given the number of samples that were decoded, whether some are missing.
    is_cut: Callable[[int], bool]
    # Whether surround channels have Vorbis's order (left, centre, right, ..., LFE), and not WAV's.
    vorbis_order: bool = False

    def __post_init__(self) -> None:
        if not MIN_RATE <= self.rate <= MAX_RATE:
            raise UserError(
                f"the sample rate is {self.rate:,} Hz, outside the limits of {MIN_RATE:,} to "
                f"{MAX_RATE:,} Hz; the header may be damaged, so copy the file again"
            )
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise UserError(
                f"it has {self.channels:,} channels, and the limit is {MAX_CHANNELS:,}; "
                "the header may be damaged, so copy the file again"
            )


class _SoundFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Keep soundfile from seeking after each read, which upsets the MP3 decoder."""
        return False


class _Input:
    """A stream that ignores impossible seeks, which the sizes in a streamed header can cause."""

    def __init__(self, stream: BinaryIO, suffix: str = "") -> None:
        self.read, self.tell, self._stream = stream.read, stream.tell, stream
        self._size = stream.seek(0, io.SEEK_END)
        self.name = f"audio{suffix}"
        stream.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (0, self.tell(), self._size)[whence]
        return self._stream.seek(target) if 0 <= target < _FARTHEST_SEEK else -1


def open_decoder(stream: BinaryIO, suffix: str, stack: ExitStack) -> Sound:
    """Open a seekable stream. FFmpeg knows formats with no header, such as GSM, by `suffix`."""
    try:
        file = stack.enter_context(_SoundFile(_Input(stream)))
    except soundfile.LibsndfileError:
        return _ffmpeg_sound(stream, suffix, stack)
    expected = 0 if file.frames == _UNKNOWN_LENGTH else file.frames
    if file.format == "OGG" or file.subtype.startswith("MPEG"):
        expected = _length_if_read_whole(file, stream)
        if expected is None:
            return _ffmpeg_sound(stream, suffix, stack)
    return Sound(
        file.samplerate,
        file.channels,
        _blocks(file),
        lambda length: length < expected or (file.format == "OGG" and _lacks_last_page(file)),
        vorbis_order=file.format == "OGG",
    )


def _length_if_read_whole(file: soundfile.SoundFile, stream: BinaryIO) -> int | None:
    """The minimum length of an intact MP3 or Ogg file, or None if libsndfile would stop early.

    libsndfile stops after the first of several concatenated files. For an MP3 that states no
    length, it stops at its own estimate, which may be far too short or too long.
    """
    from pyspeech.features import ffmpeg  # Slow to import, and WAV and FLAC do not need it.

    position = stream.tell()
    contents = ffmpeg.scan(cast(BinaryIO, _Input(stream)))
    stream.seek(position)
    length = int(file.frames)
    if file.format == "OGG":
        return None if contents.is_joined else length
    present = round(contents.seconds * file.samplerate)
    dropped = _MP3_PADDING if contents.has_lame_header else _MP3_FRAME
    if contents.is_joined or present > length + dropped:
        return None
    return length if contents.has_lame_header else present - _MP3_PADDING


def _lacks_last_page(file: soundfile.SoundFile) -> bool:
    """Ask libsndfile's log, after decoding. The log holds only 2 KB, which tags can fill."""
    notes = file.extra_info
    ends_inside_page = "Junk after the last page" in notes and "ended unexpectedly" in notes
    return ends_inside_page or "lacks an end-of-stream bit" in notes


def _blocks(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    dtype = "int16" if file.subtype == "PCM_16" else "float32"
    try:
        while len(block := file.read(_BLOCK_VALUES // file.channels, dtype, always_2d=True)):
            yield block
    except soundfile.LibsndfileError as error:
        raise UserError(
            f"not readable as audio ({error.error_string.rstrip('.')}); copy it again"
        ) from None


def _ffmpeg_sound(stream: BinaryIO, suffix: str, stack: ExitStack) -> Sound:
    from pyspeech.features import ffmpeg

    track = stack.enter_context(ffmpeg.open_track(cast(BinaryIO, _Input(stream, suffix))))
    decoder = ffmpeg.Decoder(track)
    return Sound(decoder.rate, decoder.channels, decoder.blocks(), lambda _: decoder.is_damaged)
