import errno
import fcntl
import os
import tempfile

import pytest

from pyspeech.storage import locks


@pytest.fixture
def without_locks(tmp_path, monkeypatch):
    """Make flock fail with an error number, for the files of the test's folder."""

    def refuse(number):
        def flock(file, kind, real=fcntl.flock):
            descriptor = file if isinstance(file, int) else file.fileno()
            if os.readlink(f"/proc/self/fd/{descriptor}").startswith(str(tmp_path)):
                raise OSError(number, os.strerror(number))
            real(file, kind)

        monkeypatch.setattr(fcntl, "flock", flock)
        locks._warn_once.cache_clear()

    return refuse


@pytest.mark.parametrize("number", [524, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_one_warning(number, without_locks, tmp_path, caplog):
    without_locks(number)
    shared = tmp_path / "features"
    with locks.claiming(tmp_path / "lock"), locks.waiting_for(shared), locks.reading([shared]):
        assert not locks.is_held(tmp_path / "lock")
        locks.refuse_while_read(shared)
    assert caplog.text.count("has no locks") == 1


def test_any_other_fault_of_a_lock_is_raised(without_locks, tmp_path):
    without_locks(errno.EIO)
    with pytest.raises(OSError, match="Input/output"), locks.claiming(tmp_path / "lock"):
        pass


def test_files_that_need_locks_avoid_a_tmpdir_without_them(without_locks, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert locks.temporary_folder() == str(tmp_path)
    without_locks(524)
    assert locks.temporary_folder() == "/tmp"
