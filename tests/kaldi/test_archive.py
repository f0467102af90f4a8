import gzip
import multiprocessing
import os
import pickle
import resource
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

from pyspeech.errors import UserError
from pyspeech.kaldi.archive import ArchiveWriter, read_archive, read_int_vector, read_matrix

MATRIX = np.arange(60, dtype=np.float32).reshape(20, 3)


def binary(tag, *shape, values=()):
    sizes = b"".join(struct.pack("<bi", 4, size) for size in shape)
    return b"\0B" + tag + sizes + np.asarray(values, "<f4").tobytes()


ENTRY = b"a " + binary(b"FM ", 20, 3, values=MATRIX)


@pytest.fixture
def ark(tmp_path):
    return tmp_path / "mes données, [1]: a.ark"


def read(ark, data, options="ark"):
    ark.write_bytes(data)
    return {key: array.tolist() for key, array in read_archive(f"{options}:{ark}")}


def test_a_matrix_is_read_at_its_offset_and_can_be_changed(ark):
    ark.write_bytes(ENTRY)
    matrix = read_matrix("a", f"{ark}:2")
    assert_array_equal(matrix, MATRIX, strict=True)
    assert matrix.flags.writeable


def test_a_matrix_is_read_from_a_whole_file_or_a_command(ark):
    ark.write_bytes(ENTRY[2:])
    assert_array_equal(read_matrix("a", str(ark)), MATRIX)
    assert_array_equal(read_matrix("a", f"cat '{ark}' |[1:2]"), MATRIX[1:3])


@pytest.mark.parametrize(
    ("ranges", "expected"),
    [("3:10", MATRIX[3:11]), ("3:10,0:1", MATRIX[3:11, :2]), (":,2:2", MATRIX[:, 2:])],
)
def test_ranges_include_their_ends(ark, ranges, expected):
    ark.write_bytes(ENTRY)
    assert_array_equal(read_matrix("a", f"{ark}:2[{ranges}]"), expected)


def test_a_range_up_to_three_rows_too_long_is_clipped_with_a_warning(ark, caplog):
    ark.write_bytes(ENTRY)
    assert_array_equal(read_matrix("a", f"{ark}:2[3:22]"), MATRIX[3:])
    assert "clipped to 20 rows" in caplog.text


@pytest.mark.parametrize(
    "ranges", ["3:23", "20:21", "5:3", "-1:3", "0:3,0:3", "5", "0:10:2", ",0:1", "", ":,:,:"]
)
def test_other_ranges_are_refused(ark, ranges):
    ark.write_bytes(ENTRY)
    with pytest.raises(UserError, match="range"):
        read_matrix("a", f"{ark}:2[{ranges}]")


@pytest.mark.parametrize(
    ("data", "found"),
    [
        (b"a " + binary(b"FV ", 2, values=[1, 0]), "a vector of 2 floats"),
        (ENTRY[:-5], "20 x 3 values, 240 bytes, but only 235"),
        (ENTRY[:9], "inside a header"),
        (b"a", "the end of the data"),
        (b"longer-" + ENTRY, "not the start of an entry"),
        (b"a " + binary(b"FM ", 1, 2, values=[0, np.nan]), "nan at row 0, column 1"),
        (b"a  [\n 1 -inf ]\n", "-inf at row 0, column 1"),
        (b"a " + binary(b"FM ", 2**31 - 1, 2**31 - 1), "2147483647 x 2147483647"),
        (b"a " + binary(b"FM ", 2**31 - 1, 0), "impossible"),
        (b"a " + binary(b"FM ", -1, -1, values=[0]), "impossible"),
        (b"a \0BCM " + struct.pack("<ffii", 0, 1, 10**9, 10**9), "1000000000 x 1000000000"),
        (b"a " + binary(b"", 2**31 - 1), "2147483647 values"),
    ],
)
def test_a_bad_entry_is_named_with_its_place_and_what_was_found(ark, data, found):
    ark.write_bytes(data)
    with pytest.raises(UserError) as error:
        read_matrix("utt", f"{ark}:2")
    assert str(error.value).startswith(f"utt at {ark}:2: ")
    assert found in str(error.value)


def test_a_missing_archive_is_named(ark):
    with pytest.raises(UserError, match=r"utt at .*a\.ark:2: No such file"):
        read_matrix("utt", f"{ark}:2")


def test_an_offset_into_the_middle_of_a_text_entry_is_refused(ark):
    ark.write_bytes(b"a 1 2 3\nb 4 5\n")
    assert read_int_vector("b", f"{ark}:10").tolist() == [4, 5]
    with pytest.raises(UserError, match="changed after its scp"):
        read_int_vector("a", f"{ark}:4")


def test_a_huge_header_in_a_stream_of_unknown_length_is_refused(ark):
    with pytest.raises(UserError, match="4 GiB"):
        read(ark, gzip.compress(b"a " + binary(b"FM ", 10**9, 10**9)))


def test_a_pickled_entry_is_never_loaded(ark, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "loaded"),)

    with pytest.raises(UserError, match="pickled"):
        read(ark, b"a PKL" + pickle.dumps(Trap()))
    for location in (f"{ark}:2", f"tail -c +3 '{ark}' |"):
        with pytest.raises(UserError, match="pickled"):
            read_matrix("a", location)
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"a 1 2\nutt12 7\n", {"a": [1, 2], "utt12": [7]}),
        (b"a 1\n b 2\n\n\nc\t3", {"a": [1], "b": [2], "c": [3]}),
        (b"a \nb\nc\r\nd 1\n", {"a": [], "b": [], "c": [], "d": [1]}),
        (b"a [ 0 1.5 ]\r\nb [ 1e-05 2 ] \n", {"a": [0, 1.5], "b": [np.float32(1e-5), 2]}),
        (b"\xef\xbb\xbfa  [\r\n  1 2\r\n  3 4 ]\r\n", {"a": [[1, 2], [3, 4]]}),
        (b"a  [\n  1 2 ]\n", {"a": [[1, 2]]}),
        (b"a  [\n  123456789.25 16777217 ]\n", {"a": [[123456789.25, 16777217]]}),
        ("a\u00a0b 1\ne\u0301 2\n".encode(), {"a\u00a0b": [1], "\u00e9": [2]}),
    ],
)
def test_text_archives_are_read_however_they_are_spaced(ark, data, expected):
    assert read(ark, data) == expected


def test_one_line_of_text_is_what_the_caller_asks_for(ark):
    ark.write_bytes(b"[ 0 1 1 ]\n")
    assert_array_equal(read_matrix("a", str(ark)), np.float32([[0, 1, 1]]), strict=True)
    assert_array_equal(read_int_vector("a", str(ark)), np.int32([0, 1, 1]), strict=True)
    ark.write_bytes(b"[ 0 1.5 ]\n")
    with pytest.raises(UserError, match="expected a vector of integers"):
        read_int_vector("a", str(ark))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a " + binary(b"FV ", 16, values=range(12)), "only 48 follow"),
        (b"a [\n 1 2\n 3 ]\n", "rows of 1 and of 2"),
        (b"a [\n 1 2\nb [\n 1 2 ]\n", "never closed"),
        (b"a [ 1 x ]\n", "bad number"),
        (b"a 1 99999999999\n", "bad number"),
        (b"a [ 1 0.5 ] [ 2 1 ]\n", "posteriors"),
        (b"a " + binary(b"", 1, 1, 7, 0), "posteriors"),
        (b"a 1\na 2\n", "second time"),
        (b"a feats.ark:12\n", "no Kaldi matrix"),
        (b"\xe9 1\n", "UTF-8"),
        (gzip.compress(ENTRY)[:-12], "cut short"),
    ],
)
def test_damaged_archives_are_refused(ark, data, message):
    with pytest.raises(UserError, match=message):
        read(ark, data)


def test_all_of_kaldis_reading_options_are_taken(ark):
    assert read(ark, b"a 1\n", "b,t,ark,o,no,s,ns,cs,ncs,p,np,bg") == {"a": [1]}


@pytest.mark.parametrize("rspecifier", ["a.ark", "ark:", "arc:a", "ark,scp:a", "t:a"])
def test_a_bad_rspecifier_is_refused_before_reading(rspecifier):
    with pytest.raises(UserError, match=rspecifier):
        read_archive(rspecifier)


def test_a_permissive_scp_skips_only_the_bad_entry(ark, tmp_path, caplog):
    ark.write_bytes(ENTRY)
    lines = f"\ufeffc\t{ark}:2\r\nb {ark}:7\r\n\r\na {ark}:2 ".encode()
    assert list(read(tmp_path / "a.scp", lines, "scp,p")) == ["c", "a"]
    assert "skipped b" in caplog.text
    with pytest.raises(UserError, match=r"a\.scp, line 2: b at"):
        read(tmp_path / "a.scp", lines, "scp")


def test_a_permissive_archive_keeps_what_precedes_the_damage(ark, caplog):
    assert list(read(ark, ENTRY + b"b" + ENTRY[1:50], "ark,p")) == ["a"]
    assert "stopped early" in caplog.text


def test_an_scp_may_repeat_a_command_but_not_a_key(tmp_path):
    scp = tmp_path / "a.scp"
    assert read(scp, b"a echo 1 |\nb echo 1 |\n", "scp") == {"a": [1], "b": [1]}
    with pytest.raises(UserError, match=r"^sed .*, lines 1 and 2: a is listed twice"):
        list(read_archive(f"scp:sed s/^b/a/ {scp} |"))


def _read_all(locations):
    return [read_matrix("a", location)[0, 0] for location in locations]


def test_forked_workers_and_threads_read_2000_archives_with_few_descriptors(tmp_path):
    for number in range(2000):
        (tmp_path / f"{number}.ark").write_bytes(b"a " + binary(b"FM ", 1, 1, values=[number]))
    locations = [f"{tmp_path}/{number}.ark:2" for number in range(2000)]
    expected = [list(range(2000))] * 2
    assert _read_all(locations[:1]) == [0]
    limit = resource.RLIMIT_NOFILE, (256, 256)
    with multiprocessing.get_context("fork").Pool(2, resource.setrlimit, limit) as pool:
        matrices = pool.starmap(read_matrix, [("a", location) for location in locations])
    assert [matrix[0, 0] for matrix in matrices] == expected[0]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(_read_all, [locations] * 2)) == expected


def test_the_scp_holds_the_archives_path_as_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ArchiveWriter.from_wspecifier("ark,scp:a.ark,a.scp") as writer:
        writer.write("a", MATRIX)
        writer.write("é", np.array([7], np.int64))
    assert (tmp_path / "a.ark").read_bytes() == ENTRY + "é ".encode() + binary(b"", 1, 7)
    assert (tmp_path / "a.scp").read_text("utf-8") == f"a a.ark:2\né a.ark:{len(ENTRY) + 3}\n"


@pytest.mark.parametrize(
    ("key", "array", "message"),
    [
        ("b c", MATRIX, "space"),
        ("", MATRIX, "empty"),
        ("a", MATRIX, "written before"),
        ("b", np.array([[1, np.nan]]), "nan"),
        ("b", np.array([2**31]), "32 bits"),
        ("b", np.zeros((2, 2, 2)), "no form"),
    ],
)
def test_a_failed_writer_leaves_the_old_files(ark, tmp_path, key, array, message):
    ark.write_bytes(b"old")
    with (
        pytest.raises(UserError, match=message),
        ArchiveWriter(ark, tmp_path / "a.scp", compression=1) as writer,
    ):
        writer.write("a", MATRIX)
        writer.write(key, array)
    assert list(tmp_path.iterdir()) == [ark]
    assert ark.read_bytes() == b"old"


@pytest.mark.parametrize(
    "wspecifier", ["a.ark", "scp:a", "scp,ark:a,b", "ark,scp:a", "ark,scp:-,b", "ark,scp:a,./a"]
)
def test_a_bad_wspecifier_is_refused(wspecifier):
    with pytest.raises(UserError):
        ArchiveWriter.from_wspecifier(wspecifier)


def test_writing_keeps_a_link_and_a_fifo_as_they_are(ark, tmp_path):
    link, fifo = tmp_path / "link", tmp_path / "fifo"
    link.symlink_to(ark)
    os.mkfifo(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    for path in (link, fifo):
        with ArchiveWriter(path) as writer:
            writer.write("a", MATRIX)
    assert ark.read_bytes() == os.read(reader, 1000) == ENTRY
    assert link.is_symlink() and fifo.is_fifo()
    os.close(reader)


keys = st.text("abé-_.019[]", min_size=1, max_size=6)
shapes = hnp.array_shapes(max_dims=2, max_side=10)
arrays = (
    hnp.arrays(np.float32, shapes, elements=st.floats(-1e6, 1e6, width=32))
    | hnp.arrays(np.float64, shapes, elements=st.floats(-1e30, 1e30).map(lambda x: round(x, 20)))
    | hnp.arrays(np.int32, st.integers(0, 10))
)
tables = st.dictionaries(keys, arrays, min_size=1, max_size=4)


def write(ark, table, **options):
    with ArchiveWriter(ark, ark.with_suffix(".scp"), **options) as writer:
        for key, array in table.items():
            writer.write(key, array)


@given(tables, st.booleans())
def test_what_is_written_reads_back_exactly(ark, table, text):
    write(ark, table, text=text)
    for rspecifier in (f"ark:{ark}", f"scp:{ark.with_suffix('.scp')}"):
        found = dict(read_archive(rspecifier))
        assert list(found) == list(table)
        for key, array in table.items():
            assert_array_equal(found[key], array, strict=not text)


@given(
    hnp.arrays(
        np.float32,
        hnp.array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.integers(-1600, 1600).map(lambda number: number / 16),
    ),
    st.sampled_from([1, 2, 3, 5]),
)
def test_compression_stays_within_a_step(ark, matrix, method):
    write(ark, {"a": matrix}, compression=method)
    assert_allclose(read_matrix("a", f"{ark}:2"), matrix, atol=np.ptp(matrix) / 63 + 1e-4)


@given(tables, st.data())
def test_a_cut_binary_archive_never_gives_a_changed_entry(ark, table, data):
    write(ark, table)
    whole = ark.read_bytes()
    ark.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    found = dict(read_archive(f"ark,p:{ark}"))
    assert list(found) == list(table)[: len(found)] != list(table)
    for key, array in found.items():
        assert_array_equal(array, table[key], strict=True)


@given(tables, st.sampled_from([{}, {"text": True}, {"compression": 1}]), st.data())
def test_any_damage_gives_finite_arrays_or_a_user_error(ark, table, options, data):
    write(ark, table, **options)
    damaged = bytearray(ark.read_bytes())
    start = data.draw(st.integers(0, min(40, len(damaged) - 1)))
    damaged[start : start + data.draw(st.integers(0, 4))] = data.draw(st.binary(max_size=4))
    ark.write_bytes(damaged)
    for rspecifier in (f"ark:{ark}", f"scp:{ark.with_suffix('.scp')}"):
        try:
            assert all(np.isfinite(array).all() for _, array in read_archive(rspecifier))
        except UserError as error:
            assert str(ark) in str(error)
