"""One writer at a time in a working directory."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import remove_partial_files
from rnnlm.workdir.layout import WorkDir

_log = logging.getLogger(__name__)
_SECONDS_TO_WAIT = 0.5  # long enough for `is_locked` to let go
_LOCKS_NOT_SUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(work: WorkDir) -> Iterator[None]:
    """The system drops the lock with its process, so a killed run leaves nothing stale."""
    lock = filelock.FileLock(work.lock)
    try:
        if _acquire(lock, work):
            for folder in (work.path, work.config.path, work.splits.path, work.held_out, work.tasks):
                remove_partial_files(folder)
        else:
            _log.warning("%s: this file system has no locks, so take care to run one rnnlm here at a time.", work.path)
        yield
    finally:
        lock.release()


def _acquire(lock: filelock.BaseFileLock, work: WorkDir) -> bool:
    """False on a file system without locks, as some network ones are."""
    try:
        lock.acquire(timeout=_SECONDS_TO_WAIT)
    except filelock.Timeout:
        # Without flock, newer versions of filelock take the file's presence as the lock.
        raise RnnlmError(
            f"{work.path}: another rnnlm is already running here; wait for it or stop it "
            f"(if none is, this file system has no flock, and you must delete {work.lock})."
        ) from None
    except NotImplementedError:
        return False
    except OSError as error:
        if error.errno not in _LOCKS_NOT_SUPPORTED:
            raise
        return False
    return True


def is_locked(work: WorkDir) -> bool:
    if not work.lock.exists():
        return False
    try:
        with filelock.FileLock(work.lock, blocking=False):
            return False
    except filelock.Timeout:
        return True
    except (OSError, NotImplementedError):  # a directory that we may not write in, or a file system without locks
        return False
