"""Finding the files of a finished stage that have since been cut short, emptied or changed."""

import json
import zipfile
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.kaldi.archive import read_entry
from pyspeech.kaldi.specifiers import Location
from pyspeech.kaldi.tables import read_rows
from pyspeech.storage.manifest import Manifest, list_content

_EDITABLE = (".txt", ".ctm", ".scp", ".json")


def changed_files(folder: Path) -> list[str]:
    """The files that are not as pyspeech left them; without a manifest, the unreadable ones."""
    if manifest := Manifest.read(folder):
        return manifest.changed(folder)
    return [name for name in list_content(folder) if not _is_readable(folder / name)]


def damaged_files(folder: Path) -> list[str]:
    """The same, less the folder's own text files where a person may have edited them."""
    manifest = Manifest.read(folder)

    def is_cut(name: str) -> bool:
        content = (folder / name).read_bytes()
        return bool(manifest and len(content) < manifest.size(name) and content[-1:] != b"\n")

    def is_edit(name: str) -> bool:
        path = folder / name
        return (
            path.parent == folder
            and path.suffix in _EDITABLE
            and is_whole(path)
            and not is_cut(name)
        )

    return [name for name in changed_files(folder) if not is_edit(name)]


def is_whole(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and _is_readable(path)


def _is_readable(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".scp":
            _read_last_entries(path)
        return path.suffix != ".pt" or zipfile.is_zipfile(path)
    except (UserError, OSError, ValueError):
        return False


def _read_last_entries(table: Path) -> None:
    """A cut archive has lost its last entry. Only those beside the table are read."""
    beside, last = f"{table.parent.absolute()}/", dict[str, tuple[int, str, str]]()
    for _, key, place in read_rows(table):
        if place.startswith(beside):
            location = Location.parse(place)
            entry = (location.offset or 0, key, place)
            last[location.source] = max(entry, last.get(location.source, entry))
    for _, key, place in last.values():
        read_entry(key, place)
