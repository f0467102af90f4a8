"""Stage 0 of egs/fsdd, on the real corpus."""

import os
from pathlib import Path

import pytest

from pyspeech import cli
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.kaldi.datadir import DataDir
from recipes import Recipe


@pytest.fixture
def fsdd():
    root = os.environ.get("PYSPEECH_TEST_DATA")
    if not root or not Path(root, "corpora/fsdd").is_dir():
        pytest.skip("set PYSPEECH_TEST_DATA to a folder that holds corpora/fsdd")
    return Path(root, "corpora/fsdd").resolve()


def test_takes_decide_the_set_and_digits_are_words(tmp_path, fsdd):
    recipe = Recipe.copy("fsdd", tmp_path / "fsdd")
    recipe.run("--corpus", fsdd, "--stop-stage", 0)
    data = recipe.folder / "data"
    for name, takes in (("test", range(5)), ("dev", range(5, 10)), ("train", range(10, 50))):
        assert cli.main(["data", "validate", str(data / name)]) == 0
        tables = DataDir.read(data / name)
        assert len(tables.utterances) == 6 * 10 * len(takes)
        assert {int(Path(path).stem.split("_")[2]) for path in tables.wav.values()} == set(takes)
    assert tables.text["theo-7-12"] == "seven"
    assert tables.wav["theo-7-12"] == str(fsdd / "recordings/7_theo_12.wav")
    lexicon = Lexicon.read(data / "local/lexicon.txt")
    assert lexicon.pronunciations.keys() == set(tables.text.values())


def test_another_folder_is_not_taken_for_fsdd(tmp_path):
    (tmp_path / "other").mkdir()
    recipe = Recipe.copy("fsdd", tmp_path / "fsdd")
    assert "is not FSDD" in recipe.refuse("--corpus", tmp_path / "other")
