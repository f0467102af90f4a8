"""Files and folders that appear whole or not at all."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_UNFINISHED = ".unfinished"


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.{os.getpid()}{_UNFINISHED}")


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once the block ends without an error."""
    temporary = _beside(path)
    try:
        with temporary.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace `path` with UTF-8 text."""
    with writing(path) as stream:
        stream.write(text.encode("utf-8", "surrogateescape"))


@contextmanager
def building(path: Path) -> Iterator[Path]:
    """Give an empty folder that replaces the folder `path` once the block ends without an error."""
    temporary = _beside(path)
    old = _beside(path.with_name(path.name + ".old"))
    for leftover in (temporary, old):
        shutil.rmtree(leftover, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if path.exists():
            path.rename(old)
        temporary.rename(path)
    finally:
        for leftover in (temporary, old):
            shutil.rmtree(leftover, ignore_errors=True)


def remove_unfinished(folder: Path) -> None:
    """Clear what killed writers left in a folder. The caller must be its only writer."""
    for name in glob.glob(f"*{_UNFINISHED}", root_dir=folder):
        leftover = folder / name
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
