import gzip

import pytest

from pyspeech import textfile
from pyspeech.errors import UserError

CLEAN = "u1 café\n\n  u2 语音\n"
SAVED = {
    "clean": CLEAN.encode(),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "boms from cat": "u1 café\n\n".encode("utf-8-sig") + "  u2 语音\n".encode("utf-8-sig"),
    "bom before a word": CLEAN.replace("café", "\ufeffcafé").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped utf-16": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_reads_alike(tmp_path, way):
    path = tmp_path / "text"
    path.write_bytes(SAVED[way])
    assert list(textfile.read_lines(path)) == [(1, "u1 café"), (3, "  u2 语音")]
    assert textfile.read_text(path) == CLEAN


def test_only_newlines_end_a_line(tmp_path):
    path = tmp_path / "text"
    path.write_bytes("a\u2028b\x85c \t\n\u3000\nlast".encode())
    assert list(textfile.read_lines(path)) == [(1, "a\u2028b\x85c"), (3, "last")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("u1 a\nu2 café\n".encode("latin-1"), "line 2, column 7: .* 0xE9.*iconv"),
        ("\ufeffé ".encode() + b"\xff\n", "line 1, column 3: .* 0xFF"),
        (b"u1 a\n" + "u2 b\n".encode("utf-16-le"), "line 2, column 2: a zero byte"),
        ("u1 a\ufeffu2 b\n".encode(), "line 1, column 5: a byte-order mark inside a word"),
        (gzip.compress(b"u1 a\n" * 99, mtime=0)[:-9], "cut short"),
        ("u1 a\n".encode("utf-16")[:-1], "cut short"),
    ],
)
def test_what_is_not_text_is_refused_with_its_place(tmp_path, content, message):
    path = tmp_path / "text"
    path.write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(textfile.read_lines(path))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="absent: No such file"):
        textfile.read_text(tmp_path / "absent")


def test_words_are_composed_and_split_on_unicode_spaces():
    assert textfile.words(" cafe\u0301\u00a0au\u3000lait\t") == ["caf\u00e9", "au", "lait"]
