"""Each side reads what the other writes."""

import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyspeech.kaldi.archive import ArchiveWriter, read_archive

FEATURES = np.random.default_rng(0).normal(0, 5, (30, 4)).astype(np.float32)
MATRICES = {"long": FEATURES, "empty": np.empty((0, 0), np.float32), "short": FEATURES[:3]}


@pytest.fixture
def through_kaldi(kaldi_bin, tmp_path):
    """Write a table as ours.ark, have a program copy it to theirs.ark, and read that."""

    def copy(table, program, *options, kaldi_text=False, **ours):
        with ArchiveWriter(tmp_path / "ours.ark", tmp_path / "ours.scp", **ours) as writer:
            for key, array in table.items():
                writer.write(key, array)
        output = f"ark,scp,{'t' if kaldi_text else 'b'}:{tmp_path}/theirs.ark,theirs.scp"
        command = [kaldi_bin / program, *options, "scp:ours.scp", output]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        found = dict(read_archive(f"ark:{tmp_path}/theirs.ark"))
        assert list(found) == list(table)
        for key, array in read_archive(f"scp:{tmp_path}/theirs.scp"):
            assert_array_equal(array, found[key])
        return found

    return copy


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize(
    ("program", "table"),
    [
        ("copy-feats", MATRICES),
        ("copy-vector", {"a": np.float32([0, 1e-5, 1.5]), "b": FEATURES[0]}),
        ("copy-int-vector", {"a": np.int32([3, -1]), "b": np.int32([]), "utt12": np.int32([7])}),
    ],
)
def test_kaldi_copies_our_archives(through_kaldi, tmp_path, program, table, text):
    found = through_kaldi(table, program, text=text, kaldi_text=text)
    for key, array in table.items():
        assert_allclose(found[key], array, rtol=1e-6, strict=True)
    if not text:
        assert (tmp_path / "ours.ark").read_bytes() == (tmp_path / "theirs.ark").read_bytes()


def test_kaldi_reads_doubles(through_kaldi):
    found = through_kaldi({"a": FEATURES.astype(np.float64)}, "copy-feats")
    assert_array_equal(found["a"], FEATURES)


@pytest.mark.parametrize("method", range(1, 8))
def test_compression_agrees_with_kaldis_even_out_of_range(through_kaldi, method):
    theirs = through_kaldi(MATRICES, "copy-feats", "--compress", f"--compression-method={method}")
    ours = through_kaldi(MATRICES, "copy-feats", compression=method)
    for key in MATRICES:
        assert_allclose(ours[key], theirs[key], atol=1e-4, strict=True)
