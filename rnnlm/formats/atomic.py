"""Writing a file so that it is either whole or absent, whenever the process or the machine stops."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rnnlm.errors import RnnlmError

_PARTIAL = ".partial"


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{_PARTIAL}")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A temporary name for the caller to fill; it becomes `path` if the block ends without an error."""
    partial = _beside(path)
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        raise RnnlmError(f"{path}: could not be written ({error.strerror}); put that right and run again.") from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic_file(path) as file:
        file.writelines(f"{line}\n".encode(errors="surrogateescape") for line in lines)


def write_link(path: Path, target: str) -> None:
    partial = _beside(path)
    partial.symlink_to(target)
    partial.replace(path)


def remove_partial_files(folder: Path) -> None:
    """Clear away what killed writers left. Call it only while holding the folder's lock."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        partial.unlink(missing_ok=True)
