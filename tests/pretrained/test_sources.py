"""Fetching a model once. The hub is a stand-in that copies from a folder."""

import fnmatch
import shutil

import huggingface_hub
import pytest

from pyspeech.errors import UserError
from pyspeech.pretrained import sources


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my model"
    folder.mkdir()
    weights = ("model.safetensors", "model.fp32.safetensors", "pytorch_model.bin")
    for name in ("config.json", "vocab.json", "modeling_own.py", *weights):
        (folder / name).write_text("{}")
    return folder


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """The repository and revision of each request."""
    requests = []

    def download(repository, revision, allow_patterns, ignore_patterns):
        requests.append((repository, revision))
        snapshot = tmp_path / "snapshots/c0ffee"
        snapshot.mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            if any(fnmatch.fnmatch(path.name, pattern) for pattern in allow_patterns):
                shutil.copy(path, snapshot)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return requests


def names(source):
    return sorted(path.name for path in source.folder.iterdir())


def test_a_name_is_fetched_once_with_its_revision_and_without_its_code(hub, tmp_path):
    first, second = (sources.fetch("owner/model@v2", tmp_path / "kept") for _ in range(2))
    assert hub == [("owner/model", "v2")]
    assert first == second
    assert (first.name, first.revision) == ("owner/model@v2", "c0ffee")
    assert names(first) == ["config.json", "model.safetensors", "source.json", "vocab.json"]


def test_the_older_form_of_weights_is_taken_only_if_there_is_no_other(hub, folder, tmp_path):
    (folder / "model.safetensors").unlink()
    assert "pytorch_model.bin" in names(sources.fetch("owner/model", tmp_path / "kept"))


def test_a_folder_is_copied_again_once_it_has_changed(folder, tmp_path):
    before = sources.fetch(str(folder), tmp_path / "kept")
    (folder / "model.safetensors").write_text("other weights")
    after = sources.fetch(str(folder), tmp_path / "kept")
    assert before.revision != after.revision
    assert (before.folder / "model.safetensors").read_text() == "{}"
    assert (after.folder / "model.safetensors").read_text() == "other weights"


def test_a_copy_serves_when_its_folder_is_out_of_sight(folder, tmp_path):
    before = sources.fetch(str(folder), tmp_path / "kept")
    folder.rename(folder.with_name("moved"))
    assert sources.fetch(str(folder), tmp_path / "kept") == before


def test_without_a_network_the_message_says_what_to_do(tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    with pytest.raises(UserError, match=r"owner/model is not a folder.*no route.*hf download"):
        sources.fetch("owner/model", tmp_path / "kept")
    assert [path.name for path in (tmp_path / "kept").iterdir()] == ["lock"]


def test_a_missing_path_is_not_looked_for_on_the_hub(hub, tmp_path):
    with pytest.raises(UserError, match="absent is not a folder; give"):
        sources.locate(str(tmp_path / "absent"))
    assert not hub


def test_a_folder_without_weights_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(UserError, match=r"needs a config\.json and weights"):
        sources.locate(str(tmp_path))


def test_without_the_extra_the_message_names_it(folder, monkeypatch):
    monkeypatch.setattr(sources, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install 'pyspeech\[pretrained\]'"):
        sources.locate(str(folder))
