import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi import indexed
from pyspeech.kaldi.indexed import IndexedTable

TABLE = {"u2": "/my corpus/a.ark:7", "语-é": "cat b |", "u1": "x", "u10": "y"}


@pytest.mark.parametrize("hashing", [hash, len], ids=["apart", "colliding"])
def test_a_table_on_disk_reads_as_a_dict(tmp_path, monkeypatch, hashing):
    monkeypatch.setattr(indexed, "hash", hashing, raising=False)
    (tmp_path / "scp").write_bytes("".join(f"{k} {v}\n" for k, v in TABLE.items()).encode())
    table = IndexedTable(tmp_path / "scp")
    assert list(table.items()) == list(TABLE.items())
    assert "u3" not in table


def test_tabs_and_windows_line_ends_read_alike(tmp_path):
    (tmp_path / "scp").write_bytes("".join(f"{k}\t{v}\r\n" for k, v in TABLE.items()).encode())
    assert dict(IndexedTable(tmp_path / "scp")) == TABLE


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(UserError, match="absent: No such file"):
        IndexedTable(tmp_path / "absent")
