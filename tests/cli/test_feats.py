import gzip
import subprocess
import sys

from pyspeech.cli import main

TEXT = "a  [\n  1.0 2.5 \n  3.0 4.0 ]\nb 7 8 \n"


def test_copy_works_between_standard_streams():
    command = [sys.executable, "-m", "pyspeech", "feats", "copy", "ark:-", "ark,t:-"]
    result = subprocess.run(command, input=TEXT, capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == (TEXT, "copied 2 entries\n")


def test_copy_compresses_indexes_and_pipes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_text(TEXT)
    assert main(["feats", "copy", "--compression=3", "ark:cat in |", "ark,scp:é a.ark,a.scp"]) == 0
    assert (tmp_path / "é a.ark").read_bytes().startswith(b"a \0BCM2 ")
    assert main(["feats", "copy", "scp:tail -n 1 a.scp |", "ark,t:| gzip >out.gz"]) == 0
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == b"b 7 8 \n"


def test_a_failed_or_empty_copy_is_one_message_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["feats", "copy", "ark:echo a 1; false |", "ark,scp:a.ark,a.scp"]) == 1
    assert main(["feats", "copy", "ark:true |", "ark:a.ark"]) == 1
    assert capsys.readouterr().err.splitlines() == [
        "error: the command `echo a 1; false` failed with status 1",
        "error: ark:true |: nothing to copy",
    ]
    assert not list(tmp_path.iterdir())
