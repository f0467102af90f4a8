"""Read and write Kaldi's archives (ark) and their indexes (scp)."""

import codecs
import io
import logging
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from pyspeech.errors import UserError
from pyspeech.kaldi import codec, htk, pipes, streams, tables
from pyspeech.kaldi.specifiers import Location, ReadSpecifier, WriteSpecifier
from pyspeech.storage import textfile

log = logging.getLogger(__name__)

_LONGEST_KEY = 4096
_LONGEST_GAP = 1 << 16  # The white space before a key.
_OUT_OF_MEMORY = "the entry does not fit in memory; it is damaged or too large"
_KEY = re.compile(r"[^\0- \x7f]+")
_PLAIN_KEY = re.compile(rb"[!-~]{1,255} ")
_KEY_ON_ITS_LINE = re.compile(rb"(?:\A|[\n\r])[ \t]*\S+[ \t]\Z")

Entries = Iterator[tuple[str, np.ndarray]]


def read_matrix(key: str, location: str) -> np.ndarray:
    """Read the matrix that a value of feats.scp or cmvn.scp names.

    Each call opens its own file, so threads and forked workers share nothing.
    """
    return _read(key, location, _as_matrix)


def read_entry(key: str, location: str) -> np.ndarray:
    """Read whichever matrix or vector a value of an scp file names."""
    return _read(key, location)


def read_int_vector(key: str, location: str) -> np.ndarray:
    """Read the int32 vector, such as an alignment, that a value of an scp file names."""
    return _read(key, location, lambda array, _: as_int_vector(array))


def _as_matrix(array: np.ndarray, binary: bool) -> np.ndarray:
    if array.ndim == 2:
        return array
    if not binary and array.dtype.kind == "f":
        # In text, a vector cannot be told from a matrix of one row.
        return array[None]
    raise UserError(
        f"expected a matrix but found {codec.describe(array)}; is this the right table, and "
        "not vad.scp or alignments?"
    )


def as_int_vector(array: np.ndarray) -> np.ndarray:
    """Insist on integers. Some writers bracket them in text, so that they read as floats."""
    if array.dtype.kind == "i":
        return array
    if array.ndim == 1 or not array.size:
        with np.errstate(invalid="ignore"):
            integers = array.astype(np.int32)
        if (integers == array).all():
            return integers.ravel()
    raise UserError(f"expected a vector of integers but found {codec.describe(array)}")


def _read(
    key: str, value: str, convert: Callable[[np.ndarray, bool], np.ndarray] | None = None
) -> np.ndarray:
    location = Location.parse(value)
    try:
        array, binary = _load(location)
        array = location.select(convert(array, binary) if convert else array)
        codec.check_finite(array)
        return array
    except UserError as error:
        raise UserError(f"{key} at {value}: {error}") from None
    except OSError as error:
        raise UserError(f"{key} at {value}: {error.strerror or error}") from None
    except MemoryError:
        raise UserError(f"{key} at {value}: {_OUT_OF_MEMORY}") from None


def _load(location: Location) -> tuple[np.ndarray, bool]:
    source, offset = location.source, location.offset
    pipes.check_allowed(source)
    if pipes.is_command(source):
        return _load_output(source.removesuffix("|"))
    with open(source, "rb") as stream:
        if not offset:
            return _load_whole(stream)
        try:
            stream.seek(min(offset, stream.seek(0, io.SEEK_END)))
            if stream.peek(1)[:1].strip(b"\0") and not _follows_key(stream, offset):
                raise UserError(f"found {stream.read(12)!r}, which is not the start of an entry")
            return codec.read(stream)
        except UserError as error:
            raise UserError(
                f"{error}. If the archive changed after its scp was written, make both again"
            ) from None


def _load_output(command: str) -> tuple[np.ndarray, bool]:
    with pipes.reading(command) as pipe:
        entry = _load_whole(streams.with_whole_reads(pipe))
        # The command must run to its end, since a failure may come after the entry.
        if sum(map(len, streams.chunks(pipe, streams.MAX_BYTES + 1))) > streams.MAX_BYTES:
            raise UserError(f"the command writes {streams.OVER_LIMIT}")
    return entry


def _follows_key(stream: io.BufferedReader, offset: int) -> bool:
    """Check that a text entry follows its key. With no header, a wrong offset would parse too."""
    start = stream.seek(max(0, offset - _LONGEST_KEY))
    return bool(_KEY_ON_ITS_LINE.search(stream.read(offset - start)))


def _load_whole(stream: io.BufferedReader) -> tuple[np.ndarray, bool]:
    """Read a file that holds one object with no key, in Kaldi's form or HTK's."""
    start = stream.peek(htk.HEADER_SIZE)[: htk.HEADER_SIZE]
    if b"\0" in start and not start.startswith((codec.BINARY, b"PKL")):
        if re.match(rb"[!-~]+ \0B", start):
            raise UserError("found an archive with keys; name an entry as FILE:OFFSET")
        return htk.read_features(stream), True
    return codec.read(stream)


def read_archive(rspecifier: str) -> Entries:
    """Stream the keys and arrays of `ark:...`, `scp:...` or, for HTK's script files, `htk:...`."""
    specifier = ReadSpecifier.parse(rspecifier)
    if specifier.kind == "ark":
        return read_ark(specifier.source, permissive=specifier.permissive)
    return read_scp(specifier.source, permissive=specifier.permissive, kind=specifier.kind)


def read_scp(source: Path | str, *, permissive: bool = False, kind: str = "scp") -> Entries:
    """Stream what an scp file names, in its order. `permissive` skips unreadable entries."""
    seen: dict[str, int] = {}
    with streams.as_file(source) as path:
        for number, key, value in htk.read_scp(path) if kind == "htk" else tables.read_rows(path):
            if seen.setdefault(key, number) != number:
                raise UserError(f"{path}, lines {seen[key]} and {number}: {key} is listed twice")
            if not value:
                raise UserError(f"{path}, line {number}: expected a key and a location")
            try:
                yield key, _read(key, value)
            except UserError as error:
                if not permissive:
                    raise UserError(f"{path}, line {number}: {error}") from None
                log.warning(f"skipped {error}")


def read_ark(source: Path | str, *, permissive: bool = False) -> Entries:
    """Stream an archive, gzipped or not. `permissive` only warns where it is damaged."""
    seen: set[str] = set()
    try:
        with streams.reading(source) as stream:
            place = f"the start of {source}"
            try:
                while key := _read_key(stream):
                    offset = f":{stream.tell()}" if stream.seekable() and source != "-" else ""
                    place = f"{key} in {source}{offset}"
                    if key in seen:
                        raise UserError("found this key a second time")
                    seen.add(key)
                    array, _ = codec.read(stream)
                    codec.check_finite(array)
                    yield key, array
                    place = f"after {place}"
            except UserError as error:
                raise UserError(f"{place}: {error}") from None
            except MemoryError:
                raise UserError(f"{place}: {_OUT_OF_MEMORY}") from None
    except UserError as error:
        if not permissive:
            raise
        log.warning(f"stopped early: {error}")


def _read_key(stream: io.BufferedReader) -> str:
    """Read a key and the space after it, or give "" at the end of the archive."""
    if whole := _PLAIN_KEY.match(stream.peek(1)):
        return stream.read(whole.end())[:-1].decode()
    word, gap = b"", 0
    while (byte := stream.peek(1)[:1]) and len(word) < _LONGEST_KEY:
        if word and byte.isspace():
            # A line end stays: it is all there is of an empty vector of integers.
            stream.read(byte in b" \t")
            break
        word = (word + stream.read(1)).removeprefix(codecs.BOM_UTF8).lstrip()
        if (gap := gap + (not word)) > _LONGEST_GAP:
            raise UserError(
                f"found over {_LONGEST_GAP >> 10} KiB of white space where a key should be; "
                "is this an archive?"
            )
    try:
        if not word or (len(word) < _LONGEST_KEY and _KEY.fullmatch(word.decode())):
            return textfile.composed(word.decode())
    except UnicodeDecodeError:
        pass
    raise UserError(f"found {word[:12]!r} where a key in UTF-8 should be; is this an archive?")


class ArchiveWriter:
    """Write an archive, and its scp in the same order, in a `with` block.

    Files appear when the block ends without an error. `compression` is one of Kaldi's methods,
    1 to 7, and applies to matrices.
    """

    def __init__(
        self,
        ark: Path | str,
        scp: Path | str | None = None,
        *,
        text: bool = False,
        compression: int | None = None,
    ) -> None:
        if compression is not None and compression not in codec.COMPRESSION_METHODS:
            raise UserError(f"compression method {compression} is not one of Kaldi's, 1 to 7")
        if compression and text:
            raise UserError(f"{ark}: a text archive cannot be compressed")
        if scp and not streams.is_file(ark):
            raise UserError(f"{ark}: an scp needs its archive to be a file")
        if scp and Path(scp).resolve() == Path(ark).resolve():
            raise UserError(f"{ark}: the archive and its scp need different names")
        self._ark, self._scp = ark, scp
        self._text, self._compression = text, compression
        self._keys: set[str] = set()

    @classmethod
    def from_wspecifier(cls, wspecifier: str, *, compression: int | None = None) -> Self:
        """Make a writer from a specifier such as `ark,t:-` or `ark,scp:a.ark,a.scp`."""
        specifier = WriteSpecifier.parse(wspecifier)
        return cls(specifier.ark, specifier.scp, text=specifier.text, compression=compression)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # The scp is opened first so that it is closed last, and never precedes its archive.
            self._index = stack.enter_context(streams.writing(self._scp)) if self._scp else None
            self._data = stack.enter_context(streams.writing(self._ark))
            for stream in filter(None, (self._index, self._data)):
                stack.callback(stream.flush)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def write(self, key: str, array: np.ndarray) -> None:
        """Add a matrix or vector of floats or doubles, or a vector of integers."""
        try:
            if not _KEY.fullmatch(key):
                raise UserError("a key may not be empty, or hold a space or a control character")
            if key in self._keys:
                raise UserError("this key was written before")
            body = codec.encode(array, text=self._text, compression=self._compression)
        except UserError as error:
            raise UserError(f"cannot write {key!r} to {self._ark}: {error}") from None
        self._keys.add(key)
        self._data.write(f"{key} ".encode())
        if self._index:
            line = f"{key} {self._ark}:{self._data.tell()}\n"
            self._index.write(line.encode(errors="surrogateescape"))
        self._data.write(body)
