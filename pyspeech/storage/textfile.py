"""Text files as editors and other systems save them, read alike in every locale."""

import io
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

from pyspeech.errors import UserError

BOM = "\ufeff"
MAX_LINE_LENGTH = 16_000_000
"""In characters. A long novel on one line has about 3 million."""

_ASCII_SPACE = " \t\n\r\f\v"
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]|\0\0")
# Undecodable bytes arrive as lone surrogates. A byte-order mark between two words is where `cat`
# joined the last line of one file to the first line of the next.
_UNREADABLE = re.compile(rf"[\0\ud800-\udfff]|{BOM}(?<=[^\s{BOM}].)(?=\S)")


class BinaryFile(UserError):
    """A graph, a model, audio or the like, given where text was expected."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: expected text, but this is a binary file")


class WrongEncoding(UserError):
    """Text with bytes that its encoding does not have."""


class NotText(ValueError):
    """A character that no text file holds."""

    def __init__(self, character: str, column: int) -> None:
        self.column = column
        self.is_undecodable = character not in (BOM, "\0")
        if character == BOM:
            self.fault = "a byte-order mark inside a word"
            self.remedy = "if two files were joined here, add a newline"
        elif character == "\0":
            self.fault = "a zero byte"
            self.remedy = "give a text file in one encoding, such as UTF-8"
        else:
            self.fault = f"expected UTF-8, found the byte 0x{ord(character) & 0xFF:02X}"
            self.remedy = "convert the file, for example with `iconv -f latin1 -t utf-8`"
        super().__init__(f"column {column}: {self.fault}; {self.remedy}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Stream the lines that are not blank, with their numbers and without trailing space."""
    for number, line in _decoded_lines(path):
        if line and not line.isspace():
            yield number, line.rstrip(_ASCII_SPACE)


def read_uncompressed_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Every line with its number, for the queue wrappers, which run with no library installed."""
    return _decoded_lines(path, decompress=False)


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read a whole file, with every kind of line end turned into a newline.

    `encoding` is that of a file that is neither UTF-16 nor UTF-32, and has no byte-order mark.
    """
    lines = _decoded_lines(path, encoding=encoding)
    return re.sub(r"\r\n?", "\n", "".join(line for _, line in lines))


def composed(text: str) -> str:
    """Compose accents (NFC), so that text that looks the same compares equal."""
    return unicodedata.normalize("NFC", text)


def words(text: str) -> list[str]:
    """Split text on every kind of Unicode space, with accents composed."""
    return unicodedata.normalize("NFC", text).split()


def fields(line: str) -> list[str]:
    """Split a line as Kaldi does, on spaces and tabs alone, with accents composed."""
    return list(filter(None, composed(line).replace("\t", " ").split(" ")))


class TextFile:
    """An open file, gzipped or not, in UTF-8, UTF-16 or UTF-32."""

    def __init__(
        self, path: Path, file: io.BufferedReader, decompress: bool, encoding: str | None = None
    ) -> None:
        self._path = path
        self._binary = _decompressed(file) if decompress else file
        self.compressed = self._binary is not file
        with self._reading():
            self._start = self._binary.peek(512)[:512]
        # This goes by the byte-order mark or the zero bytes, and so never takes Latin-1 for
        # UTF-16, as detectors that weigh a text's letters do.
        self.encoding: str = json.detect_encoding(self._start)
        self._is_wide = not self.encoding.startswith("utf-8")
        if encoding and self.encoding == "utf-8":
            self.encoding = encoding

    def lines(self, limit: int = MAX_LINE_LENGTH) -> Iterator[tuple[int, str]]:
        """Stream the numbered lines, with their ends and undecodable bytes, for `checked`."""
        errors = "surrogatepass" if self._is_wide else "surrogateescape"
        stream = io.TextIOWrapper(self._binary, self.encoding, errors, newline="")
        with stream, self._reading():
            for number, line in enumerate(iter(partial(stream.readline, limit + 2), ""), 1):
                if len(line) > limit and len(line.rstrip("\r\n")) > limit:
                    self.refuse_if_binary()
                    raise UserError(
                        f"{self._path}, line {number}: longer than the limit of {limit:,} "
                        "characters; check that this is the right file, with its line breaks"
                    )
                yield number, line

    def refuse_if_binary(self) -> None:
        """Once something proves unreadable, tell a binary file from text with a fault in it."""
        if _CONTROL.search(self._start.decode(self.encoding, "ignore")):
            raise BinaryFile(self._path)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (UserError, MemoryError):
            raise
        except Exception as error:  # Each of xopen's decompressors has exceptions of its own.
            if isinstance(error, OSError) and error.errno:
                raise UserError(f"{self._path}: {error.strerror}") from None
            if isinstance(error, UnicodeDecodeError) and error.reason != "truncated data":
                raise BinaryFile(self._path) from None
            message = f"{self._path}: damaged or cut short ({error}); copy it again"
            raise UserError(message) from None


@contextmanager
def open_text(
    path: Path, decompress: bool = True, encoding: str | None = None
) -> Iterator[TextFile]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    with file:
        yield TextFile(path, file, decompress, encoding)


def checked(line: str) -> str:
    """Drop a line's byte-order marks, or raise NotText."""
    if line.isascii() and "\0" not in line:
        return line
    if found := _UNREADABLE.search(line):
        raise NotText(found[0], column=len(line[: found.start()].replace(BOM, "")) + 1)
    return line.replace(BOM, "")


def _decoded_lines(
    path: Path, decompress: bool = True, encoding: str | None = None
) -> Iterator[tuple[int, str]]:
    with open_text(path, decompress, encoding) as file:
        for number, line in file.lines():
            try:
                text = checked(line)
            except NotText as error:
                file.refuse_if_binary()
                kind = WrongEncoding if error.is_undecodable else UserError
                raise kind(f"{path}, line {number}, {error}") from None
            yield number, text


class _Unnamed:
    """A file as xopen gets it: with no name, and showing only two bytes ahead.

    Else xopen would refuse a plain lm.arpa.gz, and take a first id such as BZh4x for bzip2.
    """

    name = None

    def __init__(self, file: io.BufferedReader) -> None:
        self._file = file

    def peek(self, size: int) -> bytes:
        return self._file.peek(size)[:2]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def _decompressed(file: io.BufferedReader) -> io.BufferedReader:
    from xopen import xopen

    unnamed: Any = _Unnamed(file)
    opened = xopen(unnamed, "rb", threads=0)
    return file if opened is unnamed else cast(io.BufferedReader, opened)
