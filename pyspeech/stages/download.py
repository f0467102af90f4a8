"""Fetching an open corpus into a folder, which may also hold a user's files."""

import filecmp
import functools
import http.client
import logging
import shutil
import tarfile
import tempfile
import urllib.error
import urllib.parse
import urllib.request
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from tqdm import tqdm

from pyspeech.errors import UserError
from pyspeech.stages import checksums
from pyspeech.storage.records import Damaged, Format

log = logging.getLogger(__name__)

_FORMAT = Format("downloads", 1)
_RECORD_FILE = ".downloads.json"
_UNFINISHED = ".unfinished"
_TIMEOUT_SECONDS = 60
_MAX_LISTING_BYTES = 1 << 20


@dataclass(frozen=True)
class _Archive:
    checksum: str | None
    entries: list[str]
    """The names at its top level."""


@dataclass(frozen=True)
class _Record:
    archives: dict[str, _Archive]
    """Those that were unpacked whole in a folder, by their addresses."""


def download(
    url: str, folder: Path, checksum: str | None = None, checksum_url: str | None = None
) -> Path:
    """Unpack a tar archive into `folder`, unless that was done, and return the corpus's root.

    The archive must have `checksum`, or else the one that the file at `checksum_url` lists for it.
    """
    checksum = checksums.parse(checksum) if checksum is not None else None
    try:
        return _root(folder, _provide(url, folder, checksum, checksum_url))
    except Damaged as error:
        raise UserError(f"{error}; delete it") from None
    except (OSError, EOFError, http.client.HTTPException, tarfile.TarError) as error:
        # Release 0.1 kept no record, and an archive without a top folder left only loose files.
        loose = [path for path in folder.glob("[!.]*") if path.is_file()]
        if len(loose) > 1 and isinstance(error, urllib.error.URLError):
            _warn_of_unchecked(folder)
            return folder
        raise UserError(
            f"cannot download {url} ({error}); fetch and unpack it, and give --corpus DIR"
        ) from None


def _provide(url: str, folder: Path, checksum: str | None, checksum_url: str | None) -> list[str]:
    """Do what is left to do, and name the corpus's entries in the folder."""
    name, record = PurePosixPath(urllib.parse.urlsplit(url).path).name, folder / _RECORD_FILE
    if not record.exists() and not (folder / name).is_file() and (found := _unrecorded(folder)):
        return found
    archives = _FORMAT.read_as(record, _Record).archives if record.exists() else {}
    whole = {
        address: archive
        for address, archive in archives.items()
        if all((folder / entry).exists() for entry in archive.entries)
    }
    if url in whole and checksum in (None, whole[url].checksum):
        return whole[url].entries
    if checksum_url and not checksum:
        checksum = _published(checksum_url, name)
    for archive in whole.values():
        if checksum and archive.checksum == checksum:  # The same file, from another mirror.
            return archive.entries

    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(_UNFINISHED, "download-", folder) as scratch:
            unpacked = Path(scratch, "unpacked").resolve()
            _obtain(url, folder / name, checksum, unpacked)
            entries = sorted(path.name for path in unpacked.iterdir())
            missing = list(_missing(unpacked, folder))
            # With a record there, a run that is killed among the moves leaves nothing trusted.
            whole.pop(url, None)
            _FORMAT.write(record, asdict(_Record(whole)))
            for source, place in missing:
                source.rename(place)
        whole[url] = _Archive(checksum, entries)
        _FORMAT.write(record, asdict(_Record(whole)))
    finally:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
    return entries


def _root(folder: Path, entries: Sequence[str]) -> Path:
    return folder / entries[0] if len(entries) == 1 and (folder / entries[0]).is_dir() else folder


def _unrecorded(folder: Path) -> list[str]:
    """The entries of a corpus that a user or pyspeech 0.1 unpacked. Loose files are no corpus."""
    paths = [path for path in folder.glob("*") if path.suffix != _UNFINISHED]
    if not any(path.is_dir() and path.name[0] != "." and any(path.iterdir()) for path in paths):
        return []
    _warn_of_unchecked(folder)
    return [path.name for path in paths]


@functools.cache
def _warn_of_unchecked(folder: Path) -> None:
    log.warning("taking %s for the corpus, unchecked; to download it, move the folder away", folder)


def _published(checksum_url: str, name: str) -> str | None:
    try:
        with urllib.request.urlopen(checksum_url, timeout=_TIMEOUT_SECONDS) as response:
            listing = response.read(_MAX_LISTING_BYTES).decode("utf-8", "replace")
    except urllib.error.HTTPError as error:
        error.close()
        if error.code not in (403, 404):  # Object stores answer 403 for a file that they lack.
            raise
        listing = ""
    checksum = checksums.find(listing, name)
    if checksum is None:
        log.warning("%s is not checked: %s is absent, or does not list it", name, checksum_url)
    return checksum


def _obtain(url: str, given: Path, checksum: str | None, unpacked: Path) -> None:
    """Check and unpack the archive that the user put in the folder, or else a download."""
    if given.is_file():
        log.info("Unpacking %s", given)
        archive, source, remedy = given, str(given), "Move it away, and it will be downloaded"
    else:
        log.info("Downloading %s", url)
        archive, source = unpacked.with_name("archive"), url
        remedy = "Try again; if the publisher has changed it, unpack it and give --corpus DIR"
        _fetch(url, archive)
    if checksum and (found := checksums.of_file(archive, like=checksum)) != checksum:
        raise UserError(f"{source} has the checksum {found}, but should have {checksum}. {remedy}")
    unpacked.mkdir()
    try:
        with tarfile.open(archive) as tar:
            _unpack(tar, unpacked)
    except (EOFError, zlib.error, tarfile.TarError) as error:
        if archive == given:
            raise UserError(f"{given} is not a whole tar archive. {remedy}") from None
        raise tarfile.TarError(error) from None


def _fetch(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
        size = response.headers.get("Content-Length")
        total = int(size) if size else None
        with tqdm.wrapattr(response, "read", total, leave=False, disable=None) as watched:
            shutil.copyfileobj(watched, file)
        if total is not None and file.tell() != total:
            raise EOFError(f"got {file.tell()} of {total} bytes")


def _missing(unpacked: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each path that the folder lacks, with its place there. What the folder has must agree."""
    for source in unpacked.iterdir():
        place = folder / source.name
        if not (place.exists() or place.is_symlink()):
            yield source, place
        elif source.is_dir() and place.is_dir():
            yield from _missing(source, place)
        elif not (place.is_file() and filecmp.cmp(source, place, shallow=False)):
            raise UserError(
                f"{place} differs from the archive's, so nothing was unpacked. Move it away, or "
                "give --corpus DIR to use a corpus as it is"
            )


def _unpack(tar: tarfile.TarFile, folder: Path) -> None:
    """Take plain files only. tarfile's own filter is missing from Debian 12's Python."""
    for member in filter(tarfile.TarInfo.isfile, tar):
        path = (folder / member.name).resolve()
        if not path.is_relative_to(folder):
            raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(cast(BinaryIO, tar.extractfile(member)), file)
