"""Stage 0's folders under data/: replacing them so that nothing of a person's is lost.

While the stage works, the old `data/NAME` waits as `data/NAME.kept`. It returns if the stage fails.
"""

import logging
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import some
from pyspeech.experiment.layout import LOCAL
from pyspeech.storage import backups, stamps
from pyspeech.storage.backups import waiting_place
from pyspeech.storage.manifest import Manifest, fingerprint, list_files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Made:
    """What stage 0 wrote."""

    tables: Mapping[str, str]
    """A fingerprint of the files directly in each folder."""
    files: Mapping[str, str | None] | None = None
    """A fingerprint of each file in data/local and the sets' subfolders. None in release 0.1."""

    @classmethod
    def now(cls, data: Path, names: Collection[str]) -> "Made":
        files = (f"{name}/{file}" for name in names for file in _loose_files(name, data / name))
        tables = {name: _digest_tables(data / name) for name in names}
        return cls(tables, Manifest.of(data, files).files)


def _digest_tables(folder: Path) -> str:
    return stamps.digest_files(folder.glob("*"))


def _loose_files(name: str, folder: Path) -> list[str]:
    """The files that are judged one by one. A set's tables belong together, so they are not."""
    files = list_files(folder)
    return [file for file in files if name == LOCAL.name or not _is_table(folder, file)]


def _is_table(folder: Path, file: str) -> bool:
    return "/" not in file and (folder / file).is_file()


def waiting(data: Path) -> list[str]:
    """The names of the old folders that wait for stage 0 to end."""
    return sorted(path.stem for path in data.glob(f"*{backups.WAITING_SUFFIX}"))


def set_aside(data: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(data / name):
            (data / name).rename(waiting_place(data / name))


def restore(data: Path, names: Iterable[str]) -> None:
    """Undo a stage that failed: drop what it wrote, and bring the old folders back."""
    for name in names:
        shutil.rmtree(data / name, ignore_errors=True)
        if os.path.lexists(old := waiting_place(data / name)):
            old.rename(data / name)


def recover(data: Path) -> None:
    """Undo a stage that was killed. Its folders are kept, as a person may have edited them."""
    if not (names := waiting(data)):
        return
    log.warning("stage 0 was interrupted; bringing back the earlier %s in %s", some(names), data)
    if half_made := [name for name in names if list_files(data / name)]:
        backup = backups.new_backup(data)
        backups.move(half_made, data, backup)
        log.warning("what the interrupted stage had written is now in %s", backup)
    restore(data, names)


def settle(data: Path, made: Made) -> None:
    """After the stage: delete what it had written before, and keep everything else."""
    for name in waiting(data):
        old, new = waiting_place(data / name), data / name
        if name not in made.tables and not new.exists():
            old.rename(new)  # A data directory of the person's own.
        elif not old.is_symlink() and old.is_dir():
            _sort_out(data, name, made)
    if left := waiting(data):
        backup = backups.new_backup(data)
        for name in left:
            waiting_place(data / name).rename(backup / name)
        log.warning("%s had changes of your own, and that version is now in %s", some(left), backup)


def _sort_out(data: Path, name: str, made: Made) -> None:
    old, new = waiting_place(data / name), data / name
    if _digest_tables(old) in (made.tables.get(name), _digest_tables(new)):
        backups.delete([file for file in list_files(old) if _is_table(old, file)], old)
    loose = _loose_files(name, old)
    known = made.files or {}
    ours = [file for file in loose if known.get(f"{name}/{file}") == fingerprint(old / file)]
    backups.delete(ours, old)
    # Without a list of its files, a stale lexicon or language model could pass for the person's.
    unknown = name in made.tables and made.files is None
    theirs = [file for file in _loose_files(name, old) if not (unknown and _is_table(old, file))]
    backups.put_back(theirs, old, new)
    if not any(old.iterdir()):
        old.rmdir()
