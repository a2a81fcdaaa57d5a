"""Output paths that a user names. Each may be a file, a link, a pipe or `-`, and is never one of the inputs."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_path
from rnnlm.formats.files.compression import COMPRESSED_SUFFIXES, compressing
from rnnlm.formats.files.encoding import to_bytes
from rnnlm.formats.files.text import STANDARD_INPUT, source_name

STANDARD_OUTPUT = Path("-")
_MAX_LINKS = 40


def _names_a_descriptor(path: Path) -> bool:
    """Whether it leads to a file that the shell has opened, as /dev/stdout and /dev/fd/3 do."""
    for _ in range(_MAX_LINKS):
        if path.parent.resolve() == Path("/dev/fd").resolve():
            return True
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    raise RnnlmError(f"{path}: this link leads back to itself; remove it.")


def is_output_stream(path: Path) -> bool:
    """Whether it can only be written to, and not replaced: `-`, a pipe, a device or an open descriptor."""
    if path == STANDARD_OUTPUT or _names_a_descriptor(path):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def check_output_folder(path: Path, contents: str) -> None:
    """For an output of several files, which `contents` names. The folder need not exist yet."""
    if is_output_stream(path) or path.is_file():
        raise RnnlmError(f"{path}: this is not a folder; name a folder for {contents}.")
    if path.is_symlink() and not path.exists():
        raise RnnlmError(f"{path}: this link leads to {path.readlink()}, which does not exist; make that folder.")


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise RnnlmError(f"{path}: this is a folder; name a file for the output.")
    if path.exists() and not os.access(path, os.W_OK):
        raise RnnlmError(f"{path}: this file is read-only; name another for the output.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise RnnlmError(f"{path}: {folder} is not a folder that you may write in; name another place for the output.")


@contextmanager
def _open_uncompressed(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD_OUTPUT:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_output_stream(path):
        with path.open("ab") as stream:  # appending keeps what the shell's >> was meant to keep
            yield stream
    else:
        _check_writable(path)
        target = path.resolve() if path.is_symlink() else path
        with atomic_path(target) as partial, partial.open("wb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """A file is replaced only when the new one is whole. A name that ends in `.gz` or the like is compressed."""
    with _open_uncompressed(path) as file:
        if path.suffix in COMPRESSED_SUFFIXES:
            with compressing(file, path.suffix, path) as packed:
                yield packed
        else:
            yield file


def write_output_lines(path: Path, lines: Iterable[str]) -> None:
    with open_output(path) as file:
        for line in lines:
            file.write(to_bytes(f"{line}\n"))


def _file_identity(path: Path, standard_stream: TextIO) -> tuple[int, int] | None:
    """The same for all names of one plain file. None for anything else, which writing cannot destroy."""
    try:
        status = os.fstat(standard_stream.fileno()) if path == STANDARD_INPUT else path.stat()
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Call this before the work starts. `None` stands for an option that was not given."""
    read = {_file_identity(path, sys.stdin): path for path in inputs if path is not None}
    written: set[Path] = set()
    for path in outputs:
        if path is None:
            continue
        identity = _file_identity(path, sys.stdout)
        if identity is not None and identity in read:
            raise RnnlmError(
                f"{path}: the output would overwrite an input, {source_name(read[identity])}; name another file."
            )
        if is_output_stream(path):
            continue
        _check_writable(path)
        if path.resolve() in written:
            raise RnnlmError(f"{path}: two outputs have this name; give each a file of its own.")
        written.add(path.resolve())
