import os
import subprocess
import sys
from pathlib import Path

import pytest

from pyspeech.cli import main


@pytest.fixture(autouse=True)
def transcripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_bytes("a-1 caf\u00e9 noir\r\nb-é thé\r\n".encode("utf-16"))
    Path("hyp").write_bytes("a-1 cafe\u0301\u00a0soir\n".encode())


def test_scoring_in_an_ascii_locale():
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "pyspeech", "score", "wer", "text", "hyp", "--cer"]
    done = subprocess.run(command, env=os.environ | locale, capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == [
        "%WER 66.67 [ 2 / 3, 0 ins, 1 del, 1 sub ] [PARTIAL]",
        "%SER 100.00 [ 2 / 2 ]",
        "Scored 2 sentences, 1 not present in hyp.",
        "95% interval: 50.00 to 100.00",
        "%CER 36.36 [ 4 / 11, 0 ins, 3 del, 1 sub ] [PARTIAL]",
    ]
    [warning] = done.stderr.decode().splitlines()
    assert warning.endswith("count as deletions: b-é")


@pytest.mark.parametrize(
    ("name", "option", "speakers"),
    [
        ("utt2spk", [], ["a", "b"]),
        ("elsewhere", ["--utt2spk", "elsewhere"], ["a", "b"]),
        ("elsewhere", [], ["all"]),
    ],
)
def test_details_find_their_speakers(name, option, speakers):
    Path(name).write_bytes("a-1 a\nb-é b\n".encode())
    assert main(["score", "wer", "text", "hyp", "--details", "details", *option]) == 0
    rows = Path("details/per_speaker.txt").read_text().splitlines()[1:]
    assert [row.split()[0] for row in rows] == speakers


def test_empty_references_are_named(capsys):
    Path("text").write_text("")
    assert main(["score", "wer", "text", "hyp"]) == 1
    assert capsys.readouterr().err.startswith("error: text: no words")
