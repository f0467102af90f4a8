import shutil
from pathlib import Path

import pytest

from pyspeech.cli import main

UTT2SPK = "a-1 a\na-2 a\nb-1 b\nc-1 c\n"


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path("mes données")
    folder.mkdir()
    (folder / "utt2spk").write_text(UTT2SPK)
    (folder / "wav.scp").write_text(UTT2SPK)
    return folder


def data(*words):
    return main(["data", *map(str, words)])


def test_validate_fails_until_fix_has_run(train, capsys):
    assert data("validate", train) == 1
    assert "spk2utt: missing" in capsys.readouterr().out
    assert data("fix", train) == 0
    assert "kept 4 of 4 utterances; wrote spk2utt" in capsys.readouterr().out
    assert data("validate", train) == 0
    assert capsys.readouterr().out == "mes données: 4 utterances, 3 speakers; valid\n"


def test_fix_says_what_it_leaves(train, capsys):
    (train / "utt2spk").write_text(UTT2SPK.replace("a-1 a", "a-1 z"))
    assert data("fix", train) == 0
    assert "a-1 sorts before a-2" in capsys.readouterr().err


def test_a_real_directory_is_valid_once_it_has_spk2utt(read_speech, tmp_path):
    shutil.copytree(read_speech / "dev", tmp_path / "dev", copy_function=shutil.copyfile)
    (tmp_path / "dev").chmod(0o755)
    assert data("fix", tmp_path / "dev") == 0
    assert data("validate", tmp_path / "dev") == 0
    assert (tmp_path / "dev" / "text").read_bytes() == (read_speech / "dev" / "text").read_bytes()


@pytest.mark.parametrize(
    ("option", "listed", "expected"),
    [
        (["--utt-list", "list"], "c-1 a text row\na-2\n", "a-2 a\nc-1 c\n"),
        (["--spk-list", "list"], "a\n", "a-1 a\na-2 a\n"),
        (["--count", 2], "", "a-1 a\nb-1 b\n"),
    ],
)
def test_subset(train, option, listed, expected):
    Path("list").write_text(listed)
    assert data("subset", train, "new/part", *option) == 0
    assert Path("new/part/utt2spk").read_text() == expected
    assert data("validate", "new/part") == 0


def test_split_then_combine_gives_the_directory_back(train):
    assert data("split", train, 2) == 0
    assert (train / "split2/1/spk2utt").read_text() == "a a-1 a-2\n"
    assert data("combine", "whole", train / "split2/2", train / "split2/1") == 0
    assert Path("whole/utt2spk").read_text() == UTT2SPK


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["validate", "absent"], "absent: no such data directory"),
        (["subset", "mes données", "new", "--count", 5], "choose from 1 to 4"),
        (["subset", "mes données", "new", "--spk-list", "mes données/utt2spk"], "no such speakers"),
        (["split", "mes données", 0], "choose from 1 to 4"),
        (["combine", "mes données", "mes données"], "is not empty"),
    ],
)
def test_a_refusal_is_one_message_and_writes_nothing(train, capsys, words, message):
    assert data(*words) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(path.name for path in Path().rglob("*")) == ["mes données", "utt2spk", "wav.scp"]


def test_splitting_again_loses_nothing(train, capsys):
    assert data("split", train, 2) == 0
    assert data("split", train, 2) == 0
    assert not (train / ".backup").exists()
    mine = {"notes": "mine\n", "1/log/a.log": "done\n"}
    tables = {"1/wav.scp": "a-1 edited\n", "2/feats.scp": "b-1 b.ark:4\n"}
    (train / "split2/1/log").mkdir()
    for name, text in (mine | tables).items():
        (train / "split2" / name).write_text(text)
    assert data("split", train, 2) == 0
    assert {name: (train / "split2" / name).read_text() for name in mine} == mine
    assert {name: (train / ".backup/1/split2" / name).read_text() for name in tables} == tables
    assert ".backup/1" in capsys.readouterr().out
    assert (train / "split2/1/wav.scp").read_text() == "a-1 a\na-2 a\n"
    assert not (train / "split2/2/feats.scp").exists()


@pytest.mark.parametrize(
    "destination", ["absent/../mes données", "absent/../other", "link", ".", "other/notes"]
)
def test_nothing_is_written_over_under_another_name(train, destination):
    Path("link").symlink_to(train)
    Path("other").mkdir()
    Path("other/notes").write_text("mine")
    assert data("subset", train, destination, "--count", 1) == 1
    assert data("combine", destination, train) == 1
    assert (train / "utt2spk").read_text() == UTT2SPK
    assert Path("other/notes").read_text() == "mine"


def test_the_working_folder_may_be_the_new_directory(train, monkeypatch):
    source = train.resolve()
    Path("new").mkdir()
    monkeypatch.chdir("new")
    assert data("combine", ".", source) == 0
    assert Path("utt2spk").read_text() == UTT2SPK
