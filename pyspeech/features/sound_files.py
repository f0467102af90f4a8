"""Opening audio wherever it is: in a file of any format, in an archive, or behind a command."""

import io
import os
import re
import shlex
import shutil
import struct
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import soundfile

from pyspeech.errors import UserError
from pyspeech.features import containers
from pyspeech.kaldi import pipes

# What programs that cannot seek back write in place of a WAV's data size.
_UNKNOWN_SIZES = (0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF)
# An MP3 encoder adds a header frame and padding, which the decoder drops.
_MP3_SPARE_SAMPLES = 5 * 1152
_BYTES_IN_MEMORY = 1 << 24
# The header of 16-bit PCM with no further chunks. It gives the channels, the rate and the size.
_PLAIN_WAV = re.compile(
    rb"RIFF....WAVEfmt \x10\0\0\0\x01\0([\x01-\x08])\0(...\0).{6}\x10\0data(....)", re.DOTALL
)
_PLAIN_HEADER_SIZE = 44


def read_plain_wav(path: str) -> tuple[np.ndarray, int] | None:
    """The samples and rate of a flawless 16-bit WAV file, in less time than libsndfile opens it."""
    if not (path.lower().endswith(".wav") and os.path.isfile(path)):
        return None
    with suppress(OSError), open(path, "rb") as file:
        if header := _PLAIN_WAV.fullmatch(file.read(_PLAIN_HEADER_SIZE)):
            channels, rate, size = (int.from_bytes(field, "little") for field in header.groups())
            found = os.fstat(file.fileno()).st_size - _PLAIN_HEADER_SIZE
            if rate and size == found and size % (2 * channels) == 0:
                samples = np.empty(size // 2, "<i2")
                if file.readinto(samples.data) == size:
                    return samples.reshape(-1, channels), rate
    return None


def scratch_file() -> BinaryIO:
    """A temporary file, which stays in memory while it is small."""
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))


@contextmanager
def open_sound(key: str, location: str | Path) -> Iterator[tuple[soundfile.SoundFile, bool]]:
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
    samples, chained = containers.mp3_samples(stream), containers.ogg_is_chained(stream)
    stream.seek(0)
    try:
        sound = stack.enter_context(_Sound(stream))
    except soundfile.LibsndfileError:
        if not _is_convertible(location):
            raise
    else:
        if not (chained or (sound.format == "MP3" and samples > sound.frames + _MP3_SPARE_SAMPLES)):
            return sound
        if not _is_convertible(location):
            raise UserError(
                f"only its first {sound.frames / sound.samplerate:.0f} s could be read, as it is "
                "joined from parts or lacks its length; convert it to WAV or FLAC, or give it as "
                "a file and install ffmpeg"
            )
    return stack.enter_context(_Sound(_convert(location, stack)))


def _is_convertible(location: str) -> bool:
    return os.path.isfile(location) and shutil.which("ffmpeg") is not None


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
