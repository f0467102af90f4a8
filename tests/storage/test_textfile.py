import gzip
import io
import os
import subprocess
import sys
import tracemalloc
import wave
from pathlib import Path

import kaldifst
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.storage import textfile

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
    "gzips from cat": gzip.compress(CLEAN[:5].encode()) + gzip.compress(CLEAN[5:].encode()),
    "gzip padded with zeros": gzip.compress(CLEAN.encode()) + bytes(512),
    "utf-16 from cat": "u1 café\n\n".encode("utf-16") + "  u2 语音\n".encode("utf-16"),
    "utf-16 big-endian without bom": CLEAN.encode("utf-16-be"),
    "utf-32 big-endian": ("\ufeff" + CLEAN).encode("utf-32-be"),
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
        ("u1 a\nu2 naïve\n".encode("latin-1"), "line 2, column 6: .* 0xEF"),
        (b"u1 a\n" * 9999 + b"u2 \xe9\n", "line 10000, column 4: .* 0xE9"),
        (gzip.compress(b"u1 a\n", mtime=0)[:10] + b"\xff" * 30, "damaged"),
        ("\ufeffé ".encode() + b"\xff\n", "line 1, column 3: .* 0xFF"),
        (b"u1 a\n" + "u2 b\n".encode("utf-16-le"), "line 2, column 2: a zero byte"),
        ("u1 a\ufeffu2 b\n".encode(), "line 1, column 5: a byte-order mark inside a word"),
        (gzip.compress(b"u1 a\n" * 99, mtime=0)[:-9], "cut short"),
        ("u1 a\n".encode("utf-16")[:-1], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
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


def test_fields_end_only_at_spaces_and_tabs():
    assert textfile.fields(" 10\u00a0000 \tcafe\u0301") == ["10\u00a0000", "caf\u00e9"]


@given(
    text=st.text("ab1 \n<\\|éʃə˞Я语\U0001f600", max_size=40).map("u1".__add__),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_no_text_is_taken_for_another_encoding(tmp_path, text, encoding, pack):
    (tmp_path / "text").write_bytes(pack(text.encode(encoding)))
    assert textfile.read_text(tmp_path / "text") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["", "a", "é", "ab", "语\n"])
def test_tiny_files_are_read(tmp_path, text, encoding):
    (tmp_path / "text").write_bytes(text.encode(encoding))
    assert textfile.read_text(tmp_path / "text") == text


@pytest.mark.parametrize(("name", "text"), [("lm.arpa.gz", "unpacked\n"), ("text", "BZh91AY a\n")])
def test_plain_text_may_look_compressed(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert textfile.read_text(tmp_path / name) == text


@pytest.mark.parametrize("way", ["clean", "utf-16", "gzip"])
def test_a_pipe_is_read(way):
    reader, writer = os.pipe()
    os.write(writer, SAVED[way])
    os.close(writer)
    assert textfile.read_text(Path(f"/dev/fd/{reader}")) == CLEAN
    os.close(reader)


def test_a_line_is_given_before_the_pipe_ends():
    reader, writer = os.pipe()
    os.write(writer, b"u1 a\n")
    assert next(textfile.read_lines(Path(f"/dev/fd/{reader}"))) == (1, "u1 a")
    os.close(writer)
    os.close(reader)


def test_a_queue_config_is_read_with_no_library_installed(tmp_path):
    (tmp_path / "slurm.conf").write_bytes("command sbatch -p é\r\n".encode("utf-16"))
    code = (
        "import sys; from pyspeech.jobs.config import load\n"
        "assert load(sys.argv[1], None, '').command == ['sbatch', '-p', '\\xe9']"
    )
    checkout = Path(__file__).parents[2]
    command = [sys.executable, "-S", "-c", code, tmp_path / "slurm.conf"]
    assert subprocess.run(command, cwd=checkout).returncode == 0


def test_a_line_of_a_gigabyte_is_refused_without_being_held(tmp_path):
    (tmp_path / "text").write_bytes(gzip.compress(b"u1 a\n") + gzip.compress(b"a" * 10**6) * 1000)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="line 2: longer than the limit of 16,000,000"):
            list(textfile.read_lines(tmp_path / "text"))
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()


def test_a_line_may_be_as_long_as_the_limit(tmp_path):
    line = "word " * 3_199_999 + "words"
    (tmp_path / "book").write_bytes(f"{line}\r\nend".encode())
    lengths = [(number, len(text)) for number, text in textfile.read_lines(tmp_path / "book")]
    assert lengths == [(1, 16_000_000), (2, 3)]
    (tmp_path / "book").write_text(line + "!")
    with pytest.raises(UserError, match="line 1: longer than"):
        textfile.read_text(tmp_path / "book")


def _wav(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.arange(-500, 500, dtype="<i2").tobytes())


def _npy(path):
    np.save(buffer := io.BytesIO(), np.ones(9))
    path.write_bytes(gzip.compress(buffer.getvalue()))


@pytest.mark.parametrize(
    "write",
    [
        lambda path: kaldifst.compile("0 1 1 1\n1\n").write(str(path)),
        lambda path: path.write_bytes(b"u1 \0BFV \4\1\0\0\0\0\0\x80?"),
        lambda path: path.write_bytes(b"\0BFM \4\1\0\0\0\4\1\0\0\0\0\0\x80?\0"),
        lambda path: path.write_bytes(b"\0\0\0\x20ftypM4A \0\0\2\0"),
        _wav,
        _npy,
    ],
    ids=["fst", "archive", "matrix", "m4a", "wav", "gzipped array"],
)
def test_a_binary_file_is_called_one(tmp_path, write):
    write(tmp_path / "input")
    with pytest.raises(UserError, match=r"input: expected text, but this is a binary file$"):
        textfile.read_text(tmp_path / "input")
