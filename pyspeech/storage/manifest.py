"""`pyspeech-manifest.json`: the files that pyspeech wrote in a folder.

It tells them from a person's files, which are never deleted, and shows when one has been damaged.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pyspeech.storage import stamps
from pyspeech.storage.records import Damaged, Format

FILE_NAME = "pyspeech-manifest.json"
_FORMAT = Format("manifest", 1)
_BOOKKEEPING = (FILE_NAME, stamps.FILE_NAME, "lock")
# A larger file is known by its size and date, so that checking a folder never reads its archives.
_MAX_HASHED_BYTES = 2**20


def list_files(folder: Path) -> list[str]:
    """The files, links and empty folders under a folder, by relative path. No link is followed."""
    found = []
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            inner = list_files(Path(entry)) if entry.is_dir(follow_symlinks=False) else []
            found += [f"{entry.name}/{name}" for name in inner] or [entry.name]
    return sorted(found)


def list_content(folder: Path) -> list[str]:
    """The same, without the folder's own manifest, stamp and lock."""
    return [name for name in list_files(folder) if name not in _BOOKKEEPING]


def fingerprint(path: Path) -> str | None:
    """None if nothing is at the path."""
    if not path.is_file():
        return "no file" if os.path.lexists(path) else None
    if (size := path.stat().st_size) > _MAX_HASHED_BYTES:
        # Nobody edits an archive by hand, and copying its folder changes its date.
        return str(size) if path.suffix == ".ark" else f"{size} at {path.stat().st_mtime_ns}"
    return f"{size} {hashlib.sha256(path.read_bytes()).hexdigest()[:16]}"


@dataclass(frozen=True)
class Manifest:
    files: Mapping[str, str | None]
    """The fingerprint of each file as pyspeech left it, by relative path."""

    @classmethod
    def of(cls, folder: Path, names: Iterable[str]) -> "Manifest":
        return cls({name: fingerprint(folder / name) for name in names})

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None for a folder of release 0.1, or one whose writer was killed."""
        try:
            return _FORMAT.read_as(folder / FILE_NAME, cls)
        except (FileNotFoundError, Damaged):
            return None

    def write(self, folder: Path) -> None:
        _FORMAT.write(folder / FILE_NAME, asdict(self))

    def untouched(self, folder: Path) -> set[str]:
        """The listed files that are surely as pyspeech left them, and so may be deleted."""
        return {name for name, known in self.files.items() if fingerprint(folder / name) == known}

    def changed(self, folder: Path) -> list[str]:
        """The listed files that are missing or surely different. A new date alone is no change."""

        def undated(known: str | None) -> str | None:
            return known and known.partition(" at ")[0]

        files = self.files.items()
        return [n for n, known in files if undated(fingerprint(folder / n)) != undated(known)]

    def size(self, name: str) -> int:
        size = (self.files[name] or "").partition(" ")[0]
        return int(size) if size.isdecimal() else 0


def record(folder: Path) -> None:
    """Note that pyspeech wrote all that a folder holds."""
    Manifest.of(folder, list_content(folder)).write(folder)


@contextmanager
def recording(folder: Path) -> Iterator[None]:
    """Bring a folder's manifest, if it has one, up to date with what a block writes and removes."""
    before = _modification_times(folder)
    try:
        yield
    finally:
        after = _modification_times(folder)
        if after != before and (manifest := Manifest.read(folder)):
            removed = before.keys() - after.keys()
            kept = {name: known for name, known in manifest.files.items() if name not in removed}
            written = [name for name in after if after[name] != before.get(name)]
            with suppress(OSError):  # On a full disk, the block's own error says more.
                Manifest({**kept, **Manifest.of(folder, written).files}).write(folder)


def _modification_times(folder: Path) -> dict[str, int]:
    return {name: (folder / name).lstat().st_mtime_ns for name in list_content(folder)}
