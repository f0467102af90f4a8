"""Opening audio wherever it is: in a file of any format, in an archive, or behind a command."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from pyspeech.errors import UserError
from pyspeech.features import headers
from pyspeech.features.decoding import MAX_RATE, MIN_RATE, Sound, open_decoder
from pyspeech.kaldi import pipes, streams

# The size limit of one recording, as a command's output or as 16-bit samples. It is 149 hours of
# mono at 16 kHz.
MAX_BYTES = 16 << 30
TOO_LONG = f"the recording is over the limit of {MAX_BYTES >> 30} GiB; split it into shorter ones"

_BYTES_IN_MEMORY = 1 << 24
# The header of 16-bit PCM with no further chunks. It gives the channels, the rate and the size.
_PLAIN_WAV = re.compile(
    rb"RIFF....WAVEfmt \x10\0\0\0\x01\0([\x01-\x08])\0(...\0).{6}\x10\0data(....)", re.DOTALL
)
_PLAIN_HEADER_SIZE = 44


def read_plain_wav(path: str) -> tuple[np.ndarray, int] | None:
    """The samples and rate of an intact 16-bit WAV file, read faster than libsndfile opens it."""
    if not (path.lower().endswith(".wav") and os.path.isfile(path)):
        return None
    with suppress(OSError), open(path, "rb") as file:
        if header := _PLAIN_WAV.fullmatch(file.read(_PLAIN_HEADER_SIZE)):
            channels, rate, size = (int.from_bytes(field, "little") for field in header.groups())
            found = os.fstat(file.fileno()).st_size - _PLAIN_HEADER_SIZE
            if MIN_RATE <= rate <= MAX_RATE and size == found and size % (2 * channels) == 0:
                samples = np.empty(size // 2, "<i2")
                if file.readinto(samples.data) == size:
                    return samples.reshape(-1, channels), rate
    return None


def scratch_file() -> BinaryIO:
    """A temporary file, which stays in memory while it is small."""
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY))


@contextmanager
def open_sound(key: str, location: str | Path) -> Iterator[Sound]:
    """Open a value of wav.scp, or a file if `location` is a path."""
    try:
        with ExitStack() as stack:
            opener = _open_file if isinstance(location, Path) else _open_bytes
            piped = not os.path.isfile(location)
            stream, is_whole = _check_header(opener(str(location), stack), piped, stack)
            suffix = os.path.splitext(location)[1]
            sound = open_decoder(stream, suffix if suffix[1:].isalnum() else "", stack)
            yield sound if is_whole else replace(sound, is_cut=lambda _: True)
    except UserError as error:
        raise UserError(f"{key} at {location}: {error}") from None
    except OSError as error:
        raise UserError(f"{key} at {location}: {error.strerror or error}") from None


def _check_header(stream: BinaryIO, piped: bool, stack: ExitStack) -> tuple[BinaryIO, bool]:
    """Give the stream, or a copy with its header completed, and whether all its data is there."""
    if not (magic := stream.read(4)):
        raise UserError("it is empty")
    if magic not in (b"RIFF", b"RIFX", b"RF64"):
        return stream, magic != b"NIST" or headers.check_sphere(stream)
    is_whole, corrections = headers.check_wav(stream, piped)
    if corrections:
        stream.seek(0)
        stream = _copy(stream, stack)
        for offset, field in corrections.items():
            stream.seek(offset)
            stream.write(field)
    return stream, is_whole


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
            copy = stack.enter_context(scratch_file())
            copy.write(header)
            streams.copy(archive, copy, int.from_bytes(header[4:], "little"))
            copy.seek(0)
            return copy
    return _open_file(location, stack)


def _open_file(location: str, stack: ExitStack) -> BinaryIO:
    file = stack.enter_context(open(location, "rb"))  # noqa: SIM115
    return file if file.seekable() else _copy(file, stack)


def _copy(stream: BinaryIO, stack: ExitStack) -> BinaryIO:
    """Copy a stream to where it can be rewound and corrected."""
    copy = stack.enter_context(scratch_file())
    streams.copy(stream, copy, MAX_BYTES)
    if stream.read(1):
        raise UserError(TOO_LONG)
    copy.seek(0)
    return copy
