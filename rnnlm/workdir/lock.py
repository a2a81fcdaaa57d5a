"""One writer at a time in a working directory."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import remove_partial_files
from rnnlm.workdir.layout import WorkDir

_SECONDS_TO_WAIT = 0.5  # long enough for `is_locked` to let go
_LOCKS_NOT_SUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(work: WorkDir) -> Iterator[None]:
    """The system drops the lock with its process, so a killed run leaves nothing stale."""
    try:
        lock = _acquire(work, _SECONDS_TO_WAIT)
    except filelock.Timeout as error:
        raise RnnlmError(
            f"{work.path}: another rnnlm is already running here; wait for it or stop it "
            f"(if none is, this file system has no flock, and you must delete {error.lock_file})."
        ) from None
    try:
        for folder in (work.path, work.config.path, work.splits.path, work.held_out, work.tasks):
            remove_partial_files(folder)
        yield
    finally:
        lock.release()


def _acquire(work: WorkDir, seconds: float) -> filelock.BaseFileLock:
    """On a file system without locks, as some network ones are, the presence of a file is the lock."""
    lock: filelock.BaseFileLock = filelock.FileLock(work.lock)
    try:
        lock.acquire(timeout=seconds)
    except (NotImplementedError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _LOCKS_NOT_SUPPORTED:
            raise
        lock = filelock.SoftFileLock(work.lock.with_name(f"{work.lock.name}.held"))
        lock.acquire(timeout=seconds)
    return lock


def is_locked(work: WorkDir) -> bool:
    if not work.lock.exists():
        return False
    try:
        _acquire(work, 0).release()
    except filelock.Timeout:
        return True
    except OSError:  # a directory that we may not write in
        pass
    return False
