import errno
import fcntl
import os

import filelock
import pytest

from rnnlm import RnnlmError
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.lock import is_locked, locked


def raising(error):
    def call(*_, **__):
        raise error

    return call


def assert_one_at_a_time(work):
    with locked(work), pytest.raises(RnnlmError, match="already running"), locked(work):
        pass
    assert not is_locked(work)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_still_keeps_a_second_writer_out(tmp_path, monkeypatch, code):
    monkeypatch.setattr(fcntl, "flock", raising(OSError(code, os.strerror(code))))
    assert_one_at_a_time(WorkDir(tmp_path))


def test_so_does_one_without_flock_under_an_older_filelock(tmp_path, monkeypatch):
    # Those versions raise this in place of the OSError, when flock answers ENOSYS.
    monkeypatch.setattr(filelock.FileLock, "acquire", raising(NotImplementedError()))
    assert_one_at_a_time(WorkDir(tmp_path))
