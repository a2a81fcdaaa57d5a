"""Replacing our files in a folder that may hold the user's too: all of them or none, and by one command at a time.

A record has the checksum of each file that we wrote, and no other file is replaced or deleted. New files are written
aside. Renaming their folder commits them, and whoever next opens the folder finishes a move that was cut short.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.workdir.ownership import refuse_foreign_files
from rnnlm.workdir.records import read_typed_record, write_typed_record

_RECORD, _UNFINISHED, _COMMITTED = ".rnnlm-written.json", ".rnnlm-unfinished", ".rnnlm-committed"


@dataclass
class _Record:
    checksums: dict[str, dict[str, str]] = field(default_factory=dict)  # by the kind of output, and then by name
    # Of the latest replacement.
    key: str = ""
    obsolete: list[str] = field(default_factory=list)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(folder: Path) -> _Record:
    record = read_typed_record(folder / _RECORD, _Record) or _Record()
    for name in (record.key, *record.obsolete, *chain(*record.checksums.values())):
        if Path(name).is_absolute() or ".." in Path(name).parts:  # A folder may come from anyone.
            raise RnnlmError(f"{folder / _RECORD}: it names a file outside its folder; delete it.")
    return record


def _names_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _move_into_place(folder: Path) -> None:
    """It can be repeated. The key file goes first and comes last, so no other program finds a mixture to load."""
    committed = folder / _COMMITTED
    if (committed / _RECORD).exists():
        record = _read_record(committed)
        if (committed / record.key).exists():
            for name in (record.key, *record.obsolete):
                (folder / name).unlink(missing_ok=True)
        for name in sorted(_names_in(committed), key=lambda name: (name == _RECORD, name == record.key)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).unlink(missing_ok=True)  # which may be a link
            shutil.move(committed / name, folder / name)  # `log` may lead to another file system
    shutil.rmtree(committed, ignore_errors=True)


def finish_replacing(folder: Path) -> None:
    """Call this before reading a folder."""
    if (folder / _COMMITTED).exists():
        with staging(folder):
            pass


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty folder inside this one, which is locked meanwhile. An earlier move is finished first."""
    from rnnlm.workdir.lock import folder_locked  # late, since a program that only reads has no need of its library

    with folder_locked(folder):
        _move_into_place(folder)
        unfinished = folder / _UNFINISHED
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        try:
            yield unfinished
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)


@dataclass(frozen=True)
class OwnedFolder:
    path: Path
    kind: str  # of output, since one folder may take several
    key: Path  # the file without which the output cannot be used
    adopt: Callable[[], Iterable[Path]]  # finds the files of such an output that Kaldi or format version 1 left

    def our_files(self) -> set[Path]:
        finish_replacing(self.path)
        recorded = _read_record(self.path).checksums.get(self.kind)
        if recorded is None:
            return {path for path in self.adopt() if path.exists()}
        present = [name for name in recorded if (self.path / name).is_file()]
        return {self.path / name for name in present if checksum(self.path / name) == recorded[name]}

    def check_room(self, paths: Iterable[Path]) -> None:
        """To refuse before the work what `replacing` would refuse after it."""
        refuse_foreign_files(paths, self.our_files())

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """A folder to fill. Its files take the place of ours if the block ends without an error."""
        with staging(self.path) as new:
            yield new
            names, ours, record = _names_in(new), self.our_files(), _read_record(self.path)
            refuse_foreign_files((self.path / name for name in names), ours)
            record.checksums[self.kind] = {name: checksum(new / name) for name in names}
            record.key = self.key.relative_to(self.path).as_posix()
            record.obsolete = sorted({path.relative_to(self.path).as_posix() for path in ours}.difference(names))
            write_typed_record(new / _RECORD, record)
            new.rename(self.path / _COMMITTED)
            _move_into_place(self.path)
