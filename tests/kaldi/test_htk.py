import struct
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyspeech.errors import UserError
from pyspeech.kaldi import htk, streams
from pyspeech.kaldi.archive import read_archive, read_matrix

MATRIX = np.arange(12, dtype=np.float32).reshape(4, 3)
USER = 9


def htk_file(order=">", kind=USER):
    return struct.pack(order + "iihH", 4, 100000, 12, kind) + MATRIX.astype(order + "f4").tobytes()


def decode(data):
    return htk.read_features(streams.in_memory(data))


@pytest.mark.parametrize("data", [htk_file(), htk_file("<"), htk_file(kind=USER | 0o10000) + b"ck"])
def test_a_feats_scp_value_may_be_an_htk_file(tmp_path, data):
    (tmp_path / "a.fbk").write_bytes(data)
    assert_array_equal(read_matrix("a", f"{tmp_path}/a.fbk"), MATRIX, strict=True)


def test_compressed_values_are_the_short_plus_the_bias_over_the_scale():
    header = struct.pack(">iihH", 6, 100000, 4, USER | 0o2000)
    data = header + struct.pack(">4f4h", 2, 10, 1, -5, 3, 15, -1, 5)
    assert decode(data).tolist() == [[2, 1], [0, 0]]


def test_kaldis_htk_files_are_read(kaldi_bin, tmp_path):
    command = [
        kaldi_bin / "copy-feats-to-htk",
        f"--output-dir={tmp_path}",
        "--output-ext=f",
        "ark:-",
    ]
    subprocess.run(command, input=b"a [\n 1 2\n 3 4.5 ]\n", check=True, capture_output=True)
    assert read_matrix("a", f"{tmp_path}/a.f").tolist() == [[1, 2], [3, 4.5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [(htk_file()[:-4], "4 frames of 12 bytes where 44"), (htk_file(kind=0), "a waveform")],
)
def test_cut_files_and_waveforms_are_refused(data, message):
    with pytest.raises(UserError, match=message):
        decode(data)


@given(st.integers(-1, 6), st.integers(-1, 12), st.integers(0, 0xFFFF), st.data())
def test_any_header_gives_a_matrix_or_a_user_error(rows, width, kind, data):
    size = max(0, rows * width)
    body = data.draw(st.binary(min_size=size, max_size=size + 1))
    try:
        assert decode(struct.pack(">iihH", rows, 1, width, kind) + body).ndim == 2
    except UserError as error:
        assert "HTK" in str(error)


def test_script_files_hold_paths_or_named_ranges(tmp_path):
    (tmp_path / "a 1.fbk").write_bytes(htk_file())
    (tmp_path / "b.fbk").write_bytes(htk_file())
    (tmp_path / "list").write_text(f"{tmp_path}/b.fbk\r\ns/u.1.fbk={tmp_path}/a 1.fbk[1,2]\r\n")
    found = {key: matrix.tolist() for key, matrix in read_archive(f"htk:{tmp_path}/list")}
    assert found == {"b": MATRIX.tolist(), "u.1": MATRIX[1:3].tolist()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_word_transcripts_are_read(tmp_path, encoding):
    lines = ["#!MLF!#", '"*/a.lab"', "\\'EM", "42", "caf\\303\\251", "///", "OTHER", "."]
    lines += ['"/x/b.rec"', "0 300000 YES -12.5", ".", '"c.lab"', "."]
    (tmp_path / "words.mlf").write_text("\r\n".join(lines), encoding)
    expected = {"a": ["'EM", "42", "café"], "b": ["YES"], "c": []}
    assert htk.read_transcripts(tmp_path / "words.mlf") == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('"a.lab"\n0 100000 1\n', "line 2: the labels of a do not end"),
        ('"a.lab"\n0 100000 1\n"b.lab"\n.\n', "line 2: the labels of a do not end"),
        ('"a.lab"\n.\n"*/a.rec"\n.\n', "lines 2 and 4"),
        ('"*" -> "folder"\n', "line 2: expected a name"),
        ('"a.lab"\n1\n.\n', "line 3: expected START END"),
        ('"a.lab"\n0 100000 1\n200000 300000 1\n.\n', "line 4: .* from frame 1"),
        ('"a.lab"\n0 99999999999999999 1\n.\n', "line 3: .* within a day"),
        ('"a.lab"\n0 100000 sil\n.\n', "line 3: the label sil .* states.list"),
    ],
)
def test_faulty_frame_labels_are_named_by_line(tmp_path, body, message):
    (tmp_path / "a.mlf").write_text("#!MLF!#\n" + body)
    with pytest.raises(UserError, match=message):
        list(htk.read_frame_labels(tmp_path / "a.mlf", None))
