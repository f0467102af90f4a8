"""Kaldi's names for byte streams: a file, `-`, `COMMAND |` to read or `| COMMAND` to write.

A `str` is such a name, as a user typed it. A `Path` is always a file.
"""

import gzip
import io
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from pyspeech.errors import UserError
from pyspeech.kaldi import pipes
from pyspeech.storage import atomic

MAX_BYTES = 4 << 30
"""The limit for one entry, or one scp file, in a stream whose length is unknown."""
OVER_LIMIT = f"more than the {MAX_BYTES >> 30} GiB that a stream may hold in one entry"

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 1 << 20


@contextmanager
def reading(source: Path | str) -> Iterator[io.BufferedReader]:
    """Open a stream, and unzip it if it is gzipped. The caller reads it to the end."""
    with ExitStack() as stack:
        if source == "-":
            stream = cast(io.BufferedReader, sys.stdin.buffer)
        elif isinstance(source, str) and pipes.is_command(source):
            stream = stack.enter_context(pipes.reading(source.removesuffix("|")))
        else:
            try:
                stream = stack.enter_context(open(source, "rb"))
            except OSError as error:
                raise UserError(f"{source}: {error.strerror}") from None
        try:
            if stream.peek(2).startswith(_GZIP_MAGIC):
                stream = io.BufferedReader(stack.enter_context(gzip.open(stream)))
            yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"{source}: damaged or cut short ({error}); copy it again") from None


def in_memory(data: bytes) -> io.BufferedReader:
    """Read bytes as a stream that can be peeked at."""
    return cast(io.BufferedReader, io.BufferedReader(io.BytesIO(data)))


def chunks(stream: BinaryIO, size: int) -> Iterator[bytes]:
    """Read up to `size` bytes in parts. One `read` would allocate all that a header claims."""
    while size > 0 and (chunk := stream.read(min(size, _CHUNK))):
        size -= len(chunk)
        yield chunk


def copy(source: BinaryIO, target: IO[bytes], size: int) -> None:
    """Copy up to `size` bytes. `writelines` would keep them all in a spooled file's memory."""
    for chunk in chunks(source, size):
        target.write(chunk)


def bytes_left(stream: io.BufferedReader) -> int | None:
    """Count the bytes from here to the end of a file. A pipe or gzipped data gives None."""
    if isinstance(stream.raw, io.FileIO) and stream.seekable():
        return os.fstat(stream.fileno()).st_size - stream.tell()
    return None


class _WholeReads(io.RawIOBase):
    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.readinto(buffer)


def with_whole_reads(pipe: io.BufferedReader) -> io.BufferedReader:
    """Make `peek` wait for a full buffer, however small the pieces that a command writes."""
    return io.BufferedReader(_WholeReads(pipe))


@contextmanager
def as_file(source: Path | str) -> Iterator[Path]:
    """Give the path of a file that holds a stream, for readers that take paths."""
    if isinstance(source, Path) or not (source == "-" or pipes.is_command(source)):
        yield Path(source)
        return
    with tempfile.NamedTemporaryFile() as file:
        with reading(source) as stream:
            copy(stream, file, MAX_BYTES)
            if stream.read(1):
                raise UserError(
                    f"{source}: over the limit of {MAX_BYTES >> 30} GiB for an scp file"
                )
        file.flush()
        try:
            yield Path(file.name)
        except UserError as error:
            raise UserError(str(error).replace(file.name, source)) from None


def is_file(target: Path | str) -> bool:
    """Tell whether writing to a name makes a regular file."""
    if target in ("-", "/dev/stdout") or (isinstance(target, str) and target.startswith("|")):
        return False
    return Path(target).is_file() or not Path(target).exists()


def writing(target: Path | str) -> AbstractContextManager[BinaryIO]:
    """Open a stream. A regular file appears whole or not at all, and a link to it stays a link."""
    if isinstance(target, str) and pipes.is_command(target):
        raise UserError(f"{target}: a command to write to begins with '|', and does not end in it")
    if is_file(target):
        path = Path(target)
        return atomic.writing(path.resolve() if path.is_symlink() else path)
    if target in ("-", "/dev/stdout"):
        return nullcontext(sys.stdout.buffer)
    if isinstance(target, str) and target.startswith("|"):
        return pipes.writing(target[1:])
    return open(target, "wb")
