"""Fetching an open corpus."""

import http.client
import logging
import shutil
import tarfile
import tempfile
import urllib.request
from pathlib import Path
from typing import BinaryIO, cast

from tqdm import tqdm

from pyspeech import atomic
from pyspeech.errors import UserError

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60


def download(url: str, folder: Path) -> Path:
    """Unpack a tar archive into `folder`, unless that was done, and return the corpus's root."""
    if not folder.exists():
        log.info("Downloading %s", url)
        try:
            with atomic.building(folder) as unpacked:
                _fetch(url, unpacked)
        except (OSError, EOFError, http.client.HTTPException, tarfile.TarError) as error:
            raise UserError(
                f"cannot download {url} ({error}); fetch and unpack it, and give --corpus DIR"
            ) from None
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _fetch(url: str, folder: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response,
        tempfile.TemporaryFile(dir=folder) as archive,
    ):
        size = response.headers.get("Content-Length")
        total = int(size) if size else None
        with tqdm.wrapattr(response, "read", total, leave=False, disable=None) as watched:
            shutil.copyfileobj(watched, archive)
        if total is not None and archive.tell() != total:
            raise EOFError(f"got {archive.tell()} of {total} bytes")
        archive.seek(0)
        with tarfile.open(fileobj=archive) as tar:
            _unpack(tar, folder.resolve())


def _unpack(tar: tarfile.TarFile, folder: Path) -> None:
    """Take plain files only. tarfile's own filter is missing from Debian 12's Python."""
    for member in filter(tarfile.TarInfo.isfile, tar):
        path = (folder / member.name).resolve()
        if not path.is_relative_to(folder):
            raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(cast(BinaryIO, tar.extractfile(member)), file)
