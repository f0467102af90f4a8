"""A folder is made anew, and a person's files in it survive."""

import os

import pytest

from pyspeech.storage import backups, manifest
from pyspeech.storage.manifest import Manifest


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def content(folder):
    files = (
        path for path in folder.rglob("*") if path.is_file() and path.name != manifest.FILE_NAME
    )
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def remake(folder, files, usual=()):
    with backups.remaking(folder, usual):
        assert not content(folder)
        write(folder, files)


def test_its_own_files_go_and_a_persons_stay_in_place(tmp_path):
    remake(tmp_path / "set", {"old.ark": "1", "part/old": "2"})
    write(tmp_path / "set", {"notes": "mine", "part/deep/mine": "also"})
    (tmp_path / "set/empty").mkdir()
    for _ in range(2):
        remake(tmp_path / "set", {"new.ark": "3"})
        assert content(tmp_path) == {
            "set/new.ark": "3",
            "set/notes": "mine",
            "set/part/deep/mine": "also",
        }
        assert (tmp_path / "set/empty").is_dir()
        assert os.listdir(tmp_path) == ["set"]


def test_an_edit_of_the_same_size_goes_to_a_backup_with_a_warning(tmp_path, caplog):
    remake(tmp_path / "set", {"hyp.txt": "u1 one"})
    write(tmp_path / "set", {"hyp.txt": "u1 two"})
    remake(tmp_path / "set", {"hyp.txt": "u1 six"})
    assert content(tmp_path) == {"set/hyp.txt": "u1 six", "backup-1/set/hyp.txt": "u1 two"}
    assert str(tmp_path / "backup-1/set") in caplog.text


def test_a_link_is_kept_and_not_followed(tmp_path):
    write(tmp_path / "elsewhere", {"feats.1.ark": "precious"})
    (tmp_path / "set").mkdir()
    (tmp_path / "set/split").symlink_to(tmp_path / "elsewhere")
    remake(tmp_path / "set", {}, usual=["split/.*"])
    assert (tmp_path / "set/split/feats.1.ark").read_text() == "precious"


def test_without_a_manifest_only_the_usual_names_are_deleted(tmp_path):
    write(tmp_path / "set", {"feats.7.ark": "stale", "vad.ark": "mine"})
    remake(tmp_path / "set", {"feats.1.ark": "new"}, usual=[r"feats\.\d+\.ark"])
    assert content(tmp_path) == {"set/feats.1.ark": "new", "set/vad.ark": "mine"}


def test_a_failure_returns_a_persons_files_and_leaves_no_litter_later(tmp_path):
    write(tmp_path / "set", {"notes": "mine"})
    with pytest.raises(KeyboardInterrupt), backups.remaking(tmp_path / "set", ()):
        write(tmp_path / "set", {"half": "made"})
        raise KeyboardInterrupt
    assert (tmp_path / "set/notes").read_text() == "mine"
    remake(tmp_path / "set", {"whole": "made"})
    assert content(tmp_path) == {"set/notes": "mine", "set/whole": "made"}


def test_files_that_a_killed_run_left_waiting_return(tmp_path):
    write(tmp_path / "set.kept", {"notes": "mine"})
    remake(tmp_path / "set", {"whole": "made"}, usual=["notes"])
    assert content(tmp_path) == {"set/notes": "mine", "set/whole": "made"}


def test_recording_notes_only_what_the_block_wrote(tmp_path):
    remake(tmp_path, {"gone": "1", "stays": "2"})
    write(tmp_path, {"mine": "3"})
    with manifest.recording(tmp_path):
        (tmp_path / "gone").unlink()
        write(tmp_path, {"added": "4"})
    assert Manifest.read(tmp_path).files.keys() == {"stays", "added"}


def test_an_edit_of_a_large_file_is_kept_even_at_the_same_size(tmp_path):
    remake(tmp_path / "set", {"lexicon.txt": "the DH AH\n" * 200_000})
    edited = "the DH IY\n" * 200_000
    write(tmp_path / "set", {"lexicon.txt": edited})
    os.utime(tmp_path / "set/lexicon.txt", (0, 0))  # The clock may not have ticked.
    remake(tmp_path / "set", {})
    assert content(tmp_path) == {"set/lexicon.txt": edited}
