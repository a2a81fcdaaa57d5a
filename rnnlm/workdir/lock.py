"""One writer at a time in a working directory."""

from collections.abc import Iterator
from contextlib import contextmanager

import filelock

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import remove_partial_files
from rnnlm.workdir.layout import WorkDir


@contextmanager
def locked(work: WorkDir) -> Iterator[None]:
    """The system drops the lock with its process, so a killed run leaves nothing stale."""
    lock = filelock.FileLock(work.lock)
    try:
        lock.acquire(timeout=0.5)  # long enough for `is_locked` to let go
    except filelock.Timeout:
        raise RnnlmError(f"{work.path}: another rnnlm is already running here; wait for it or stop it.") from None
    try:
        for folder in (work.path, work.config.path, work.splits.path, work.held_out, work.tasks):
            remove_partial_files(folder)
        yield
    finally:
        lock.release()


def is_locked(work: WorkDir) -> bool:
    if not work.lock.exists():
        return False
    try:
        with filelock.FileLock(work.lock, blocking=False):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # a directory that we may read but not write
        return False
