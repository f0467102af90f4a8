"""Rebuilding a folder without losing the files that a user put in it.

Those files are moved to `FOLDER.kept` during the work, and moved back afterwards. If a new file has
taken the same name, the user's goes to `backup-N` beside the folder, with a warning.
"""

import filecmp
import itertools
import logging
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pyspeech.errors import some
from pyspeech.storage import manifest, stamps
from pyspeech.storage.manifest import Manifest, list_content, list_files

log = logging.getLogger(__name__)

WAITING_SUFFIX = ".kept"


def waiting_place(folder: Path) -> Path:
    return folder.with_name(folder.name + WAITING_SUFFIX)


def new_backup(parent: Path) -> Path:
    """Make the first `backup-N` that a folder does not have."""
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (backup := parent / f"backup-{number}").mkdir()
            return backup
    raise AssertionError


def move(names: Iterable[str], source: Path, destination: Path) -> None:
    """Move files by their relative paths, and remove the subfolders that this empties."""
    for name in names:
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, destination / name)
        _prune(source, name)


def delete(names: Iterable[str], folder: Path) -> None:
    """Delete files by their relative paths, and the subfolders that this empties."""
    for name in names:
        path = folder / name
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        else:
            path.unlink(missing_ok=True)
        _prune(folder, name)


def _prune(folder: Path, name: str) -> None:
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def are_equal(first: Path, second: Path) -> bool:
    if first.is_dir() and second.is_dir():
        return not first.is_symlink() and not any(first.iterdir())
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def put_back(names: Collection[str], source: Path, folder: Path) -> None:
    """Move kept files back into a folder, except where a different file now has the name."""
    delete([name for name in names if are_equal(source / name, folder / name)], source)
    waiting = [name for name in names if os.path.lexists(source / name)]
    move([name for name in waiting if _is_free(folder, name)], source, folder)


def _is_free(folder: Path, name: str) -> bool:
    parents = (folder / parent for parent in Path(name).parents)
    return not os.path.lexists(folder / name) and not any(path.is_file() for path in parents)


def _end_wait(folder: Path) -> None:
    waiting = waiting_place(folder)
    if not waiting.is_dir():
        return
    put_back(list_files(waiting), waiting, folder)
    if left := list_files(waiting):
        backup = waiting.rename(new_backup(folder.parent) / folder.name)
        log.warning("%s had another version of %s, which is now in %s", folder, some(left), backup)
    else:
        waiting.rmdir()


@contextmanager
def keeping(folder: Path, usual: Collection[str]) -> Iterator[None]:
    """Hold aside, for a block, the files of a folder that pyspeech did not write.

    Without a manifest, pyspeech's files are those that match a regular expression in `usual`.
    """
    left_by_a_kill = list_files(waiting_place(folder))
    _end_wait(folder)
    if written := Manifest.read(folder):
        ours = written.untouched(folder)
    else:
        pattern = re.compile("|".join([*usual, r".*\.\d+\.unfinished(/.*)?"]))
        ours = set(filter(pattern.fullmatch, list_content(folder))).difference(left_by_a_kill)
    move([name for name in list_content(folder) if name not in ours], folder, waiting_place(folder))
    try:
        yield
    finally:
        _end_wait(folder)


@contextmanager
def remaking(folder: Path, usual: Collection[str]) -> Iterator[None]:
    """Empty a folder for a block to fill, keep a person's files, and write its manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / stamps.FILE_NAME).unlink(missing_ok=True)
    with keeping(folder, usual):
        delete([manifest.FILE_NAME, *list_content(folder)], folder)
        try:
            yield
        except BaseException:
            with suppress(OSError):  # On a full disk, the block's own error says more.
                manifest.record(folder)
            raise
        manifest.record(folder)
