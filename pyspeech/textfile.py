"""Text files as editors and other systems save them, read alike in every locale."""

import codecs
import gzip
import io
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspeech.errors import UserError

BOM = "\ufeff"
_ASCII_SPACE = " \t\n\r\f\v"
_GZIP_MAGIC = b"\x1f\x8b"
# Undecodable bytes arrive as lone surrogates. A byte-order mark between two words is where `cat`
# joined the last line of one file to the first line of the next.
_UNREADABLE = re.compile(rf"[\0\ud800-\udfff]|{BOM}(?<=[^\s{BOM}].)(?=\S)")


class NotText(ValueError):
    """A character that no text file holds."""

    def __init__(self, character: str, column: int) -> None:
        self.column = column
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


def read_text(path: Path) -> str:
    """Read a whole file, with every kind of line end turned into a newline."""
    return re.sub(r"\r\n?", "\n", "".join(line for _, line in _decoded_lines(path)))


def composed(text: str) -> str:
    """Compose accents (NFC), so that text that looks the same compares equal."""
    return unicodedata.normalize("NFC", text)


def words(text: str) -> list[str]:
    """Split text on every kind of Unicode space, with accents composed."""
    return unicodedata.normalize("NFC", text).split()


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """Open a file, gzipped or not, in the encoding that its first bytes show.

    Line ends, byte-order marks and undecodable bytes are kept: pass each line to `checked`.
    """
    try:
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    with file:
        try:
            binary = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
            encoding = _encoding(binary.peek(4)[:4])
            errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
            with io.TextIOWrapper(binary, encoding, errors, newline="") as stream:
                yield stream
        except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeDecodeError) as error:
            raise UserError(f"{path}: damaged or cut short ({error}); copy it again") from None


def checked(line: str) -> str:
    """Drop a line's byte-order marks, or raise NotText."""
    if line.isascii() and "\0" not in line:
        return line
    if found := _UNREADABLE.search(line):
        raise NotText(found[0], column=len(line[: found.start()].replace(BOM, "")) + 1)
    return line.replace(BOM, "")


def _decoded_lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            try:
                text = checked(line)
            except NotText as error:
                raise UserError(f"{path}, line {number}, {error}") from None
            yield number, text


def _encoding(start: bytes) -> str:
    """Tell the encoding by its byte-order mark, or by the zero half of an ASCII character."""
    if start == codecs.BOM_UTF32_LE:
        return "utf-32-le"
    if start == codecs.BOM_UTF32_BE:
        return "utf-32-be"
    if start.startswith(codecs.BOM_UTF16_LE) or re.fullmatch(rb"([\t-~]\0){2}", start):
        return "utf-16-le"
    if start.startswith(codecs.BOM_UTF16_BE) or re.fullmatch(rb"(\0[\t-~]){2}", start):
        return "utf-16-be"
    return "utf-8"
