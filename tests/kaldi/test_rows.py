import os

import kaldiio
import numpy as np
import pytest

from pyspeech.kaldi.archive import ArchiveWriter, read_matrix
from pyspeech.kaldi.rows import read_rows
from pyspeech.kaldi.tables import read_table


def stored(folder, height, dtype=np.float32, **options):
    matrix = np.random.default_rng(0).normal(5, 3, (height, 7)).astype(dtype)
    with ArchiveWriter(folder / "a.ark", folder / "a.scp", **options) as writer:
        writer.write("u", matrix)
    return read_table(folder / "a.scp")["u"]


@pytest.mark.parametrize("height", [12, 9000])
@pytest.mark.parametrize(
    "options", [{}, {"dtype": np.float64}, *({"compression": method} for method in range(1, 8))]
)
def test_rows_and_whole_matrices_have_the_bits_that_kaldiio_reads(tmp_path, height, options):
    location = stored(tmp_path, height, **options)
    expected = kaldiio.load_mat(location)
    np.testing.assert_array_equal(read_matrix("u", location), expected, strict=True)
    np.testing.assert_array_equal(read_rows(location, None, height), expected, strict=True)
    for rows in ([0], [height - 1], [3, 4, 5], [1, 2, 6, 9]):
        np.testing.assert_array_equal(read_rows(location, np.array(rows), height), expected[rows])


@pytest.mark.parametrize(("compression", "size"), [(None, 100 * 7 * 4), (2, (100 + 8) * 7)])
def test_only_the_wanted_rows_of_a_long_matrix_are_read(tmp_path, monkeypatch, compression, size):
    location, sizes, read = stored(tmp_path, 9000, compression=compression), [], os.preadv
    monkeypatch.setattr(os, "preadv", lambda *given: sizes.append(read(*given)) or sizes[-1])
    assert read_rows(location, np.arange(4000, 4100), 9000).shape == (100, 7)
    assert sum(sizes) == size


@pytest.mark.parametrize("compression", [None, 2, 3])
def test_an_entry_that_is_not_as_expected_is_left_to_the_general_reader(tmp_path, compression):
    location, rows = stored(tmp_path, 12, compression=compression), np.arange(10, 12)
    for other in (f"{location}[0:11]", f"{location}1", f"{location}{'0' * 30}", "absent:2", "a |"):
        assert read_rows(other, rows, 12) is None
    assert read_rows(location, rows, 13) is None
    whole = (tmp_path / "a.ark").read_bytes()
    for size in (4, 10, len(whole) - 1):
        (tmp_path / "a.ark").write_bytes(whole[:size])
        assert read_rows(location, rows, 12) is None


def test_so_are_text_and_values_that_are_not_finite(tmp_path):
    assert read_rows(stored(tmp_path, 12, text=True), None, 12) is None
    location = stored(tmp_path, 12)
    whole = (tmp_path / "a.ark").read_bytes()
    (tmp_path / "a.ark").write_bytes(whole[:-4] + np.float32("nan").tobytes())
    assert read_rows(location, np.array([11]), 12) is None
