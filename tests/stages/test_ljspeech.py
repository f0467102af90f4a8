"""Stage 0 of egs/ljspeech, on a sample of the real corpus and on folders of its layout."""

import os
import runpy
from pathlib import Path

import pytest

from pyspeech import cli
from pyspeech.errors import UserError
from pyspeech.kaldi.datadir import DataDir
from recipes import Recipe

read = runpy.run_path(str(Path(__file__).parents[2] / "egs/ljspeech/local/0_data.py"))["read"]


@pytest.fixture
def ljspeech():
    corpus = Path(os.environ.get("PYSPEECH_TEST_DATA", ""), "corpora/ljspeech")
    if not corpus.is_dir():
        pytest.skip("set PYSPEECH_TEST_DATA to a folder that holds corpora/ljspeech")
    return corpus.resolve()


def write_corpus(parent, metadata):
    corpus = parent / "LJSpeech-1.1"
    (corpus / "wavs").mkdir(parents=True)
    (corpus / "wavs/LJ001-0001.wav").touch()
    (corpus / "metadata.csv").write_bytes(metadata)


def test_the_last_utterances_are_held_out_and_numbers_are_words(tmp_path, ljspeech):
    recipe = Recipe.copy("ljspeech", tmp_path / "recipe")
    assert "lower data.held_out" in recipe.refuse("--corpus", ljspeech)
    recipe.run("--stop-stage", 0, "--set", "data.held_out=2")
    for name, numbers in (("test", (15, 16)), ("dev", (13, 14)), ("train", range(1, 13))):
        assert cli.main(["data", "validate", str(recipe.folder / "data" / name)]) == 0
        data = DataDir.read(recipe.folder / "data" / name)
        assert data.utterances == [f"LJ001-{number:04}" for number in numbers]
    assert data.text["LJ001-0007"].endswith('"forty-two line bible" of about fourteen fifty-five,')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_open_quotation_mark_is_text_in_any_encoding(tmp_path, encoding):
    write_corpus(tmp_path, '\r\nLJ001-0001|"Müller, 2|"Mu\u0308ller,  two \r\n'.encode(encoding))
    assert read(tmp_path).text == {"LJ001-0001": '"müller, two'}


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (b"LJ001-0001,a,a\n", "line 1: expected id"),
        (b"LJ001-0001|a|\n", "line 1: expected id"),
        (b"LJ001-0001|a|a\nLJ001-0001|b|b\n", "line 2: LJ001-0001 is listed twice"),
        (b"LJ001-0002|a|a\n", "line 1: there is no recording wavs/LJ001-0002.wav"),
    ],
)
def test_a_faulty_line_is_named(tmp_path, metadata, message):
    write_corpus(tmp_path, metadata)
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_another_folder_is_not_taken_for_lj_speech(tmp_path):
    with pytest.raises(UserError, match="is not LJ Speech"):
        read(tmp_path)
