import codecs

import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi.ctm import TimedWord, read_ctm, write_ctm
from pyspeech.kaldi.tables import read_transcripts

CLEAN = "a 1 0.100 0.200 café\na 1 0.300 0.450 TWO 0.75\nb 1 2.000 0.000 ONE\n"
TABLE = {
    "a": [TimedWord("café", 0.1, 0.3), TimedWord("TWO", 0.3, 0.75, 0.75)],
    "b": [TimedWord("ONE", 2.0, 2.0)],
}


def test_lines_hold_a_start_and_a_duration_sorted_by_key(tmp_path):
    write_ctm(tmp_path / "ctm", {"silent": [], "b": TABLE["b"], "a": TABLE["a"]})
    assert (tmp_path / "ctm").read_text(encoding="utf-8") == CLEAN


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", " \r\n\r\n").encode(),
        CLEAN.replace(" ", "\t").encode("utf-16"),
        ";; a comment\nb A 2 0 ONE\na A .3 .45 TWO .75\na A 1e-1 0.2 cafe\u0301".encode(),
    ],
)
def test_untidy_files_read_as_the_clean_one(tmp_path, content):
    (tmp_path / "ctm").write_bytes(content)
    assert list(read_ctm(tmp_path / "ctm").items()) == list(TABLE.items())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a 0.1 0.2 ONE", "found 4 columns"),
        ("a 1 0,1 0,2 ONE", "a start such as 0.25, found '0,1'"),
        ("a 1 0.1 -0.2 ONE", "a duration such as 0.25, found '-0.2'"),
        ("a 1 nan 0.2 ONE", "a start such as 0.25, found 'nan'"),
        ("a 1 0.1 0.2 TWO WORDS", "a confidence such as 0.25, found 'WORDS'"),
    ],
)
def test_a_fault_is_named_by_its_line(tmp_path, line, message):
    (tmp_path / "ctm").write_text(f"a 1 0 1 ONE\n\n{line}\n")
    with pytest.raises(UserError, match=f"ctm, line 3: expected .*{message}"):
        read_ctm(tmp_path / "ctm")


def test_kaldis_own_file_is_written_back_byte_for_byte(tmp_path, kaldi_an4):
    table = read_ctm(kaldi_an4 / "test.ctm")
    assert table.keys() == read_transcripts(kaldi_an4 / "test.hyp").keys()
    write_ctm(tmp_path / "ctm", table)
    assert (tmp_path / "ctm").read_bytes() == (kaldi_an4 / "test.ctm").read_bytes()


def test_words_are_written_in_order_of_time(tmp_path):
    write_ctm(tmp_path / "ctm", {key: words[::-1] for key, words in TABLE.items()})
    assert (tmp_path / "ctm").read_text(encoding="utf-8") == CLEAN
