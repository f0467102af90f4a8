"""File locks. The system drops one when its holder dies, so none is ever stale."""

import errno
import fcntl
import functools
import logging
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyspeech.errors import UserError

log = logging.getLogger(__name__)

# How long the processes of a run that was just killed may take to exit.
_PATIENCE_SECONDS = 3.0
_KERNEL_ENOTSUPP = 524  # Cray's DVS passes this on, though the C library has no name for it.
_NO_LOCKS = {
    errno.ENOLCK,
    errno.ENOSYS,
    errno.EOPNOTSUPP,
    errno.ENOTSUP,
    errno.EINVAL,
    _KERNEL_ENOTSUPP,
}


def _acquire(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        _warn_once()
    return True


@functools.cache
def _warn_once() -> None:
    log.warning("this file system has no locks, so a second run cannot be detected")


def work_in(folder: Path | str) -> bool:
    """Whether files can be locked there."""
    with suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def temporary_folder() -> str:
    """The folder for temporary files that must be locked: TMPDIR, unless it has no locks."""
    usual = tempfile.gettempdir()
    return next(filter(work_in, (usual, "/tmp", "/dev/shm")), usual)


def is_held(path: Path, probe: int = fcntl.LOCK_SH) -> bool:
    """Whether a live process holds a lock. The probe holds it briefly, so `claim` retries."""
    if not path.exists():
        return False
    with path.open("a" if probe == fcntl.LOCK_EX else "r") as file:  # As NFS demands.
        return not _acquire(file.fileno(), probe)


def claim(descriptor: int, folder: Path) -> None:
    """Lock an open file that guards `folder`, until every copy of the descriptor is closed."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not _acquire(descriptor):
        if time.monotonic() > deadline:
            raise UserError(f"{folder} is in use by another run; wait for it, or give --exp DIR")
        time.sleep(0.05)


@contextmanager
def claiming(path: Path) -> Iterator[None]:
    """Hold a lock for a block, or refuse if another process holds it."""
    with path.open("a") as file:
        claim(file.fileno(), path.parent)
        yield


def _readers(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.readers")


@contextmanager
def reading(folders: Iterable[Path]) -> Iterator[None]:
    """Keep other runs from remaking shared folders, for as long as a block reads them."""
    with ExitStack() as files:
        for folder in filter(Path.is_dir, folders):
            _acquire(files.enter_context(_readers(folder).open("a+")).fileno(), fcntl.LOCK_SH)
        yield


def refuse_while_read(folder: Path) -> None:
    if is_held(_readers(folder), fcntl.LOCK_EX):
        raise UserError(
            f"{folder} must be made anew, but another run is reading it; wait for that run, "
            "or use another copy of the recipe"
        )


@contextmanager
def waiting_for(folder: Path) -> Iterator[None]:
    """Hold the lock of a folder that runs share, after any other holder is done."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as file:
        if not _acquire(file.fileno()):
            log.info("Waiting for another run to finish with %s", folder)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield
