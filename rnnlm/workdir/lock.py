"""One writer at a time in a folder."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import remove_partial_files
from rnnlm.workdir.layout import WorkDir

_SECONDS_TO_WAIT = 0.5  # long enough for `is_locked` to let go
_LOCKS_NOT_SUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def _held(path: Path) -> Iterator[None]:
    """The system drops the lock with its process, so a killed run leaves nothing stale."""
    try:
        lock = _acquire(path, _SECONDS_TO_WAIT)
    except filelock.Timeout as error:
        raise RnnlmError(
            f"{path.parent}: another rnnlm is already running here; wait for it or stop it "
            f"(if none is, this file system has no flock, and you must delete {error.lock_file})."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked(work: WorkDir) -> Iterator[None]:
    """For preparing and training."""
    with _held(work.lock):
        for folder in (work.path, work.config.path, work.splits.path, work.held_out, work.tasks):
            remove_partial_files(folder)
        yield


@contextmanager
def folder_locked(folder: Path) -> Iterator[None]:
    """For writing an output. It leaves no file behind, and does not wait for a run that trains in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with _held(path := folder / ".rnnlm-lock"):
        try:
            yield
        finally:
            with suppress(OSError):  # as on Windows, where releasing the lock removes it
                path.unlink()


def _acquire(path: Path, seconds: float) -> filelock.BaseFileLock:
    """On a file system without locks, as some network ones are, the presence of a file is the lock."""
    lock: filelock.BaseFileLock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=seconds)
    except (NotImplementedError, OSError) as error:  # Older filelocks raise the first where flock is missing.
        if isinstance(error, OSError) and error.errno not in _LOCKS_NOT_SUPPORTED:
            raise
        lock = filelock.SoftFileLock(path.with_name(f"{path.name}.held"))
        lock.acquire(timeout=seconds)
    return lock


def is_locked(work: WorkDir) -> bool:
    if not work.lock.exists():
        return False
    try:
        _acquire(work.lock, 0).release()
    except filelock.Timeout:
        return True
    except OSError:  # a directory that we may not write in
        pass
    return False
