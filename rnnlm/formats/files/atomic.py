"""Writing a file so that it is either whole or absent, whenever the process or the machine stops."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.encoding import to_bytes

_PARTIAL = ".partial"
_NAME_CHARACTERS_KEPT = 50  # so that the temporary name is within the file system's limit, however long the real one


def _temporary_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:_NAME_CHARACTERS_KEPT]}.{os.urandom(4).hex()}{_PARTIAL}")


def _write_error(path: Path, error: OSError) -> RnnlmError:
    return RnnlmError(f"{path}: could not be written ({error.strerror or error}); put that right and run again.")


@contextmanager
def atomic_path(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """A temporary name for the caller to fill; it becomes `path` if the block ends without an error.

    Without `sync` a power cut may damage the file. That suits one which is checked when read, and can be made again.
    """
    partial = _temporary_beside(path)
    try:
        yield partial
        if sync:
            with partial.open("r+b") as file:  # Windows syncs only a file that is open for writing
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise _write_error(path, error) from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path, *, sync: bool = True) -> Iterator[BinaryIO]:
    with atomic_path(path, sync=sync) as partial, partial.open("wb") as file:
        yield file


def write_lines(path: Path, lines: Iterable[str], *, sync: bool = True) -> None:
    with atomic_file(path, sync=sync) as file:
        file.writelines(to_bytes(f"{line}\n") for line in lines)


def append_line(path: Path, line: str) -> None:
    """It is on the disk when this returns. A crash before that may leave a part of it, with no newline."""
    try:
        with path.open("ab") as file:
            file.write(to_bytes(f"{line}\n"))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise _write_error(path, error) from None


def write_link(path: Path, target: str) -> None:
    """Make `path` a symbolic link, or a copy of the file where links are not allowed, as on Windows or exFAT."""
    partial = _temporary_beside(path)
    try:
        partial.symlink_to(target)
    except (OSError, NotImplementedError):  # pathlib raises the second on a system that has no os.symlink
        with atomic_path(path) as copy:
            shutil.copyfile(path.parent / target, copy)
    else:
        partial.replace(path)


def remove_partial_files(folder: Path) -> None:
    """Clear away what killed writers left. Call it only while holding the folder's lock."""
    for partial in folder.glob(f".*.{'[0-9a-f]' * 8}{_PARTIAL}"):
        partial.unlink(missing_ok=True)
