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
from pyspeech.kaldi.layout import table_names
from pyspeech.storage import backups, stamps
from pyspeech.storage.backups import waiting_place
from pyspeech.storage.manifest import Manifest, list_files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Made:
    """What stage 0 wrote."""

    tables: Mapping[str, str]
    """A fingerprint of the files directly in each folder."""
    files: Mapping[str, str | None] | None = None
    """A fingerprint of every file, by its path in the data folder. None in release 0.1."""

    @classmethod
    def now(cls, data: Path, names: Collection[str]) -> "Made":
        files = (f"{name}/{file}" for name in names for file in list_files(data / name))
        tables = {name: _digest_tables(data / name) for name in names}
        return cls(tables, Manifest.of(data, files).files)


def _digest_tables(folder: Path) -> str:
    return stamps.digest_files(folder.glob("*"))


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
    old, new, prefix = waiting_place(data / name), data / name, f"{name}/"
    listed = {
        k.removeprefix(prefix): v for k, v in (made.files or {}).items() if k.startswith(prefix)
    }
    files, untouched = list_files(old), Manifest(listed).untouched(old)
    # A set's tables are kept or deleted together. So are the files that release 0.1 did not list.
    together = [file for file in files if "/" not in file and (old / file).is_file()]
    if made.files is not None or name not in made.tables:
        tables = () if name == LOCAL.name else (*table_names(old), "spk2utt", *listed)
        together = [file for file in together if file in tables]
    unchanged = _digest_tables(old) == made.tables.get(name) or all(
        file in untouched or backups.are_equal(old / file, new / file) for file in together
    )
    others = set(files).difference(together)
    backups.delete([*(together if unchanged else ()), *sorted(others & untouched)], old)
    backups.put_back(sorted(others - untouched), old, new)
    if not any(old.iterdir()):
        old.rmdir()
