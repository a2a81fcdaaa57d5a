import errno
import fcntl
import os

import filelock
import pytest

from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.lock import is_locked, locked


def raising(error):
    def call(*_, **__):
        raise error

    return call


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_gets_a_warning(tmp_path, monkeypatch, caplog, code):
    monkeypatch.setattr(fcntl, "flock", raising(OSError(code, os.strerror(code))))
    with locked(WorkDir(tmp_path)):
        assert not is_locked(WorkDir(tmp_path))
    assert "this file system has no locks" in caplog.text


def test_so_does_one_without_flock_under_an_older_filelock(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(filelock.FileLock, "acquire", raising(NotImplementedError()))
    with locked(WorkDir(tmp_path)):
        assert "this file system has no locks" in caplog.text
