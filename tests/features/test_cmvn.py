import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyspeech.errors import UserError
from pyspeech.features import cmvn
from pyspeech.kaldi.archive import ArchiveWriter, read_archive, read_matrix


def test_statistics_have_kaldis_layout_and_add_up():
    parts = np.float32([[1, 2], [3, 4]]), np.float32([[5, 0]])
    assert sum(map(cmvn.statistics, parts)).tolist() == [[9, 6, 3], [35, 20, 0]]


@pytest.mark.parametrize("variance", [False, True])
def test_statistics_and_normalisation_agree_with_kaldi(kaldi_bin, tmp_path, variance):
    matrix = np.random.default_rng(0).normal(10, 4, (200, 5)).astype(np.float32)
    with ArchiveWriter(tmp_path / "feats") as writer:
        writer.write("a", matrix)
    for program, *arguments in (
        ("compute-cmvn-stats", "ark:feats", "ark:stats"),
        ("apply-cmvn", f"--norm-vars={variance}", "ark:stats", "ark:feats", "ark:out"),
    ):
        subprocess.run([kaldi_bin / program, *arguments], cwd=tmp_path, check=True)
    statistics = read_matrix("a", f"{tmp_path}/stats:2")
    assert_allclose(cmvn.statistics(matrix), statistics, rtol=1e-6, strict=True)
    expected = dict(read_archive(f"ark:{tmp_path}/out"))["a"]
    found = cmvn.normalise(matrix, statistics, variance=variance)
    assert_allclose(found, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("frames", [1, 100])
def test_constant_features_become_zero(frames):
    matrix = np.full((frames, 2), -15.942385, np.float32)
    assert not cmvn.normalise(matrix, cmvn.statistics(matrix), variance=True).any()


@pytest.mark.parametrize(
    ("statistics", "message"),
    [(np.ones((2, 14)), "fit 3 features"), (np.zeros((2, 4)), "0 frames")],
)
def test_statistics_of_other_features_or_of_nothing_are_refused(statistics, message):
    with pytest.raises(UserError, match=message):
        cmvn.normalise(np.ones((5, 3)), statistics, variance=False)
