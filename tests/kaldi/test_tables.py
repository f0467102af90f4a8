import contextlib
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table

WORDS = st.text("abZ09-_|#<é语\uff21\U0001d11e", min_size=1, max_size=5)
TRANSCRIPTS = st.dictionaries(WORDS, st.lists(WORDS, max_size=3), max_size=6)


@given(
    transcripts=TRANSCRIPTS,
    space=st.sampled_from([" ", "\t", "  ", "\u00a0", "\u3000"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", " \n", "\n\n", "\n \t"]),
    last_newline=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    form=st.sampled_from(["NFC", "NFD"]),
)
def test_an_untidy_table_reads_as_the_clean_one(
    tmp_path, transcripts, space, newline, last_newline, encoding, form
):
    lines = [space.join([key, *words]) for key, words in transcripts.items()]
    text = unicodedata.normalize(form, newline.join(lines) + newline * last_newline)
    (tmp_path / "text").write_bytes(text.encode(encoding))
    table = read_transcripts(tmp_path / "text")
    assert table == transcripts
    assert list(table) == sorted(transcripts, key=str.encode)


@given(TRANSCRIPTS)
def test_a_written_table_is_in_byte_order_and_reads_back(tmp_path, transcripts):
    table = {key: " ".join(words) for key, words in transcripts.items()}
    write_table(tmp_path / "text", table)
    lines = (tmp_path / "text").read_bytes().splitlines()
    assert lines == sorted(lines)
    assert read_table(tmp_path / "text") == table


@given(st.sampled_from([b"", b"u1 a\n", b"\xff\xfe", b"\x1f\x8b"]), st.binary(max_size=30))
def test_arbitrary_bytes_are_read_or_refused(tmp_path, start, rest):
    (tmp_path / "text").write_bytes(start + rest)
    with contextlib.suppress(UserError):
        assert all(key.split() == [key] for key in read_table(tmp_path / "text"))


def test_a_path_keeps_its_spelling(tmp_path):
    (tmp_path / "wav.scp").write_bytes("e\u0301\t/my  corpus/e\u0301\u3000.wav \r\n".encode())
    assert read_table(tmp_path / "wav.scp") == {"\u00e9": "/my  corpus/e\u0301\u3000.wav"}


def test_a_repeated_key_is_refused_with_both_lines(tmp_path):
    (tmp_path / "text").write_bytes("\u00e9 a\n\nu2 b\ne\u0301 c\n".encode())
    with pytest.raises(UserError, match="lines 1 and 4: é is listed twice"):
        read_table(tmp_path / "text")


@pytest.mark.parametrize("table", [{"a b": "c"}, {"": "c"}, {"a": "b\nc"}])
def test_what_would_not_read_back_is_not_written(tmp_path, table):
    with pytest.raises(UserError):
        write_table(tmp_path / "text", table)
    assert not list(tmp_path.iterdir())


def test_an_utterance_of_20000_words_is_read(tmp_path):
    (tmp_path / "text").write_text("talk" + " hello world" * 10_000)
    assert read_transcripts(tmp_path / "text") == {"talk": ["hello", "world"] * 10_000}
