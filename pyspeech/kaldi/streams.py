"""Kaldi's names for byte streams: a file, `-`, `COMMAND |` to read or `| COMMAND` to write.

A `str` is such a name, as a user typed it. A `Path` is always a file.
"""

import gzip
import io
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, cast

from pyspeech import atomic
from pyspeech.errors import UserError
from pyspeech.kaldi import pipes

_GZIP_MAGIC = b"\x1f\x8b"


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


@contextmanager
def as_file(source: Path | str) -> Iterator[Path]:
    """Give the path of a file that holds a stream, for readers that take paths."""
    if isinstance(source, Path) or not (source == "-" or pipes.is_command(source)):
        yield Path(source)
        return
    with tempfile.NamedTemporaryFile() as copy:
        with reading(source) as stream:
            shutil.copyfileobj(stream, copy)
        copy.flush()
        try:
            yield Path(copy.name)
        except UserError as error:
            raise UserError(str(error).replace(copy.name, source)) from None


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
