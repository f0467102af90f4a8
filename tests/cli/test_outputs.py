"""No command replaces what it reads. All are refused before a model is opened."""

from pathlib import Path

import pytest

from pyspeech.cli import main

INPUT = "is an input, and would be replaced"
HERE = "--output-dir . --overwrite"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        **dict.fromkeys(["a.wav", "model.wav", "b.txt", "a.json", "m/final/model.json"], "one"),
        "data/wav.scp": "a/b a.wav\na%2Fb a.wav\n",
        "calls/wav.scp": "b b.txt\n",
        "a.ark": "a 1 2\nb 3 4\n",
        "all.scp": "a a.ark:2\nb a.ark:8\n",
        "some.scp": "b a.ark:8\n",
        "a.srt/notes": "mine",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("link.ark").symlink_to("a.ark")
    Path("a.ctm").symlink_to("unmounted/a.ctm")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"align m a.wav a.json --format json {HERE}", INPUT),
        (f"align m a.wav --text one --lexicon a.json --format json {HERE}", INPUT),
        (f"transcribe m b.txt {HERE}", INPUT),
        (f"transcribe m calls {HERE}", INPUT),
        ("transcribe m model.wav --format json --output-dir m/final --overwrite", INPUT),
        (f"transcribe m data {HERE}", "two recordings would be written to a%2Fb.txt"),
        (f"transcribe m a.wav --format srt {HERE}", "a.srt is a folder"),
        ("transcribe m a.wav --format ctm --output-dir .", "a.ctm would be replaced"),
        ("transcribe m a.wav --output-dir b.txt", "b.txt is not a folder"),
        ("embed m a.wav --output ark:./a.wav", INPUT),
        ("embed m a.wav --output ark,scp:new.ark,m/final/model.json", INPUT),
        ("feats copy ark:a.ark ark,scp:new.ark,a.ark", INPUT),
        ("feats copy ark,p:a.ark ark:a.ark", INPUT),
        ("feats copy scp:all.scp ark:all.scp", INPUT),
        ("feats copy scp:all.scp ark:link.ark", INPUT),
        ("feats copy scp:some.scp ark,scp:a.ark,some.scp", INPUT),
    ],
)
def test_an_output_that_would_lose_something_is_refused(command, message, capsys):
    before = contents()
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    ("specifiers", "result"),
    [
        ("ark:a.ark ark:link.ark", "ark:a.ark"),
        ("scp:all.scp ark,scp:a.ark,all.scp", "scp:all.scp"),
        ("scp:all.scp ark,scp:new.ark,all.scp", "scp:all.scp"),
    ],
)
def test_a_whole_copy_may_replace_its_source(specifiers, result):
    assert main(["feats", "copy", *specifiers.split()]) == 0
    assert main(["feats", "copy", result, "ark,t:out"]) == 0
    assert Path("out").read_text() == "a 1 2 \nb 3 4 \n"
