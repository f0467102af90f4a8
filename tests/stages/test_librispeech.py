"""Stage 0 of egs/librispeech, on a sample of the real corpus and on archives of its layout."""

import functools
import hashlib
import http.server
import io
import os
import runpy
import tarfile
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from pyspeech import cli
from pyspeech.errors import UserError
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_table
from recipes import Recipe

ONLY_TRAIN = (
    "data.train=[train-clean-5]",
    "data.dev=[]",
    "data.test=[]",
    "more_dev_sets=[]",
    "more_test_sets=[]",
)


@pytest.fixture
def librispeech():
    root = os.environ.get("PYSPEECH_TEST_DATA")
    if not root or not Path(root, "corpora/librispeech").is_dir():
        pytest.skip("set PYSPEECH_TEST_DATA to a folder that holds corpora/librispeech")
    return Path(root, "corpora/librispeech").resolve()


@pytest.fixture
def mirror(tmp_path):
    """The address of a server of this test's own, whose subsets have one utterance each."""
    subsets = "12/train-clean-100 31/train-clean-5 12/dev-clean 12/dev-other 12/test-clean"
    for speaker, subset in enumerate([*subsets.split(), "12/test-other"], 1):
        path = tmp_path / f"served/{subset}.tar.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        stem = f"LibriSpeech/{Path(subset).name}/{speaker}/7/{speaker}-7"
        files = {f"{stem}.trans.txt": f"{speaker}-7-0000 IT'S SO\n", f"{stem}-0000.flac": ""}
        with tarfile.open(path, "w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content.encode()))
        with path.with_name("md5sum.txt").open("a") as listing:
            print(hashlib.md5(path.read_bytes()).hexdigest(), "", path.name, file=listing)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def options(*assignments):
    return ["--stop-stage", 0, *(word for each in assignments for word in ("--set", each))]


def test_one_subset_is_enough_when_speakers_are_held_out(tmp_path, librispeech):
    recipe = Recipe.copy("librispeech", tmp_path / "recipe")
    recipe.run("--corpus", librispeech, *options(*ONLY_TRAIN))
    folders = [recipe.folder / "data" / name for name in ("train", "dev", "test")]
    assert [cli.main(["data", "validate", str(folder)]) for folder in folders] == [0, 0, 0]
    sets = [DataDir.read(folder) for folder in folders]
    assert [len(data.speakers) for data in sets] == [8, 1, 1]
    text = {name: words for data in sets for name, words in data.text.items()}
    assert len(text) == 40
    assert text["1867-154075-0000"].startswith("CHAPTER TWELVE THE STRANGE BARGAIN")


def test_the_listed_subsets_are_downloaded_and_named(tmp_path, mirror):
    recipe = Recipe.copy("librispeech", tmp_path / "recipe")
    train = "data.train=[train-clean-100, train-clean-5]"
    recipe.run(*options(train, f"data.mirror={mirror}"), no_proxy="127.0.0.1")
    texts = {path.parent.name: read_table(path) for path in recipe.folder.glob("data/*/text")}
    speakers = {"train": "12", "dev": "3", "dev_other": "4", "test": "5", "test_other": "6"}
    assert texts == {
        name: {f"{speaker}-7-0000": "IT'S SO" for speaker in group}
        for name, group in speakers.items()
    }


def test_a_subset_is_checked_against_the_publishers_list(tmp_path, mirror, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = runpy.run_path(str(Path(__file__).parents[2] / "egs/librispeech/local/0_data.py"))
    settings = script["LibriSpeechSettings"](mirror=mirror)
    served = tmp_path / "served/12"
    (served / "dev-other.tar.gz").replace(served / "dev-clean.tar.gz")
    with pytest.raises(UserError, match=r"dev-clean\.tar\.gz has the checksum md5:"):
        script["LibriSpeech"].fetch(SimpleNamespace(settings=settings))
    assert [path.name for path in Path("downloads").iterdir()] == ["train-clean-100"]


def test_a_subset_that_is_absent_or_used_twice_is_refused(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "egs/librispeech/local/0_data.py"))
    with pytest.raises(UserError, match="holds no LibriSpeech/dev-other"):
        script["read"](tmp_path, "dev-other")
    with pytest.raises(ValueError, match="dev-clean is listed twice"):
        script["LibriSpeechSettings"](train=["dev-clean"])
