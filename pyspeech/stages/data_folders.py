"""Stage 0's folders under data/: replacing them so that nothing of a person's is lost.

While the stage works, the old `data/NAME` waits as `data/NAME.kept`. It returns if the stage fails.
"""

import logging
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pyspeech import backups, stamps
from pyspeech.backups import waiting_place
from pyspeech.errors import some
from pyspeech.manifest import Manifest, fingerprint, list_files
from pyspeech.tasks.experiment import DATA, LOCAL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Made:
    """What stage 0 wrote."""

    tables: Mapping[str, str]
    """A fingerprint of the files directly in each folder."""
    files: Mapping[str, str | None] | None = None
    """A fingerprint of each file in data/local and the sets' subfolders. None in release 0.1."""

    @classmethod
    def now(cls, names: Collection[str]) -> "Made":
        files = (f"{name}/{file}" for name in names for file in _loose_files(name, DATA / name))
        tables = {name: _digest_tables(DATA / name) for name in names}
        return cls(tables, Manifest.of(DATA, files).files)


def _digest_tables(folder: Path) -> str:
    return stamps.digest_files(folder.glob("*"))


def _loose_files(name: str, folder: Path) -> list[str]:
    """The files that are judged one by one. A set's tables belong together, so they are not."""
    files = list_files(folder)
    return [file for file in files if name == LOCAL.name or not _is_table(folder, file)]


def _is_table(folder: Path, file: str) -> bool:
    return "/" not in file and (folder / file).is_file()


def waiting() -> list[str]:
    """The names of the old folders that wait for stage 0 to end."""
    return sorted(path.stem for path in DATA.glob(f"*{backups.WAITING_SUFFIX}"))


def set_aside(names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(DATA / name):
            (DATA / name).rename(waiting_place(DATA / name))


def restore(names: Iterable[str]) -> None:
    """Undo a stage that failed: drop what it wrote, and bring the old folders back."""
    for name in names:
        shutil.rmtree(DATA / name, ignore_errors=True)
        if os.path.lexists(old := waiting_place(DATA / name)):
            old.rename(DATA / name)


def recover() -> None:
    """Undo a stage that was killed. Its folders are kept, as a person may have edited them."""
    if not (names := waiting()):
        return
    log.warning("stage 0 was interrupted; bringing back the earlier %s in %s", some(names), DATA)
    if half_made := [name for name in names if list_files(DATA / name)]:
        backup = backups.new_backup(DATA)
        backups.move(half_made, DATA, backup)
        log.warning("what the interrupted stage had written is now in %s", backup)
    restore(names)


def settle(made: Made) -> None:
    """After the stage: delete what it had written before, and keep everything else."""
    for name in waiting():
        old, new = waiting_place(DATA / name), DATA / name
        if name not in made.tables and not new.exists():
            old.rename(new)  # A data directory of the person's own.
        elif not old.is_symlink() and old.is_dir():
            _sort_out(name, made)
    if left := waiting():
        backup = backups.new_backup(DATA)
        for name in left:
            waiting_place(DATA / name).rename(backup / name)
        log.warning("%s had changes of your own, and that version is now in %s", some(left), backup)


def _sort_out(name: str, made: Made) -> None:
    old, new = waiting_place(DATA / name), DATA / name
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
