"""Putting exported files into a Vosk model so that nothing of the user's is lost, and taking them out again.

A record in the model's folder has the checksum of all that we have put there. It is written before any file is moved,
so it tells our files from the user's wherever an export was stopped.
"""

import hashlib
import itertools
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.atomic import atomic_path
from rnnlm.formats.files.encoding import to_bytes
from rnnlm.formats.vosk import VoskDir, checksum_file, missing_words_file
from rnnlm.workdir.owned_folder import checksum, staging
from rnnlm.workdir.records import read_typed_record, write_typed_record

_log = logging.getLogger(__name__)


@dataclass
class ExportRecord:
    checksums: list[str] = field(default_factory=list)
    earlier_rnnlm: int | None = None  # the number of the backup that holds the model's own RNNLM
    has_rnnlm: bool = True  # whether an export wrote one, which format version 1 does not say


def _checksum(path: Path) -> str:
    """Of a file, or of a folder's names and files."""
    if path.is_dir():
        listing = "".join(f"{_checksum(entry)} {entry.name}\n" for entry in sorted(path.iterdir()))
        return hashlib.sha256(to_bytes(listing)).hexdigest()
    return checksum(path)


class VoskChanges:
    def __init__(self, vosk: VoskDir, aside: Path) -> None:
        self.vosk, self.aside = vosk, aside
        self._record = read_typed_record(vosk.export_record, ExportRecord) or ExportRecord(has_rnnlm=False)

    @property
    def _own_rnnlm(self) -> Path | None:
        """Where the one is that the model came with."""
        if (number := self._record.earlier_rnnlm) is None:
            return None
        return self.vosk.rnnlm_backup(number) if self.vosk.rnnlm_backup(number).exists() else self.vosk.rnnlm

    @property
    def _rnnlm_is_an_export(self) -> bool:
        """Even if files have been added to it or taken out."""
        rnnlm = self.vosk.rnnlm
        is_marked = checksum_file(rnnlm).exists() or missing_words_file(rnnlm).exists()
        return self._record.has_rnnlm and is_marked and rnnlm != self._own_rnnlm

    def _free_backup(self) -> int:
        return next(number for number in itertools.count(1) if not self.vosk.rnnlm_backup(number).exists())

    def is_ours(self, path: Path) -> bool:
        """What was there first is not, whatever its checksum."""
        return (
            path != self._own_rnnlm
            and bool(self._record.checksums)
            and path.exists()
            and _checksum(path) in self._record.checksums
        )

    def is_users(self, path: Path) -> bool:
        return path.exists() and not self.is_ours(path)

    def original_grammar(self) -> Path:
        """The file that has the model's own grammar, so that a second export does not build on the first."""
        grammar, kept = self.vosk.grammar, self.vosk.original_grammar
        if not self.is_users(grammar):
            if not kept.exists():
                raise RnnlmError(f"{kept}: it is missing, so the model's own grammar is lost; unpack the model again.")
            return kept
        if kept.exists() and _checksum(kept) != _checksum(grammar):
            raise RnnlmError(
                f"{grammar}: it is neither an export nor the same as {kept.name} beside it; "
                "keep the right one under its name, and move the other away."
            )
        return grammar

    def install(self, places: list[Path]) -> Path | None:
        """Move what was written aside to these places. Returns the backup of the earlier RNNLM, if one was made."""
        moves = {self.aside / place.name: place for place in places}
        vosk, record, backup = self.vosk, self._record, None
        if vosk.grammar in moves.values() and not vosk.original_grammar.exists():
            with atomic_path(vosk.original_grammar) as partial:
                shutil.copy2(vosk.grammar, partial)
        if vosk.rnnlm in moves.values() and vosk.rnnlm.exists():
            number = self._free_backup()
            backup = vosk.rnnlm_backup(number)
            if not self._rnnlm_is_an_export:
                record.earlier_rnnlm = number
        record.has_rnnlm |= vosk.rnnlm in places
        record.checksums = sorted({*record.checksums, *map(_checksum, moves)})
        write_typed_record(vosk.export_record, record)
        for written, place in moves.items():
            place.parent.mkdir(exist_ok=True)
            if place == vosk.rnnlm and backup:
                place.rename(backup)
            written.replace(place)
        return backup

    def restore(self) -> list[str]:
        """Undo every export. Returns what was done."""
        vosk, done = self.vosk, []
        if not vosk.export_record.exists():
            raise RnnlmError(
                f"{vosk.export_record}: there is no such record of an export, so there is nothing to undo."
            )
        if vosk.original_grammar.exists() or self.is_ours(vosk.grammar):
            self.original_grammar()  # which refuses to go on if it cannot tell the original
            vosk.original_grammar.replace(vosk.grammar)
            done.append(f"Put back {vosk.grammar}.")
        # Vosk looks for G.carpa and then needs G.fst, so they go in that order.
        files = [vosk.added_lm, vosk.subtracted_lm, missing_words_file(vosk.path)]
        for path in filter(self.is_ours, [vosk.rnnlm, *vosk.rnnlm_backups(), *files]):
            path.rename(self.aside / path.name)  # in one step, unlike deleting a folder
            done.append(f"Removed {path}.")
        with suppress(OSError):  # if it is absent, or has other files
            vosk.rescore.rmdir()
        done += self._restore_rnnlm()
        vosk.export_record.unlink()
        return done

    def _restore_rnnlm(self) -> list[str]:
        vosk, own, done = self.vosk, self._own_rnnlm, []
        if self._rnnlm_is_an_export:
            backup = vosk.rnnlm.rename(vosk.rnnlm_backup(self._free_backup()))
            done.append(f"Moved {vosk.rnnlm} to {backup}, since it is not as the export left it.")
        if vosk.rnnlm.exists() and own != vosk.rnnlm:
            _log.info("%s is kept, since no export wrote it.", vosk.rnnlm)
        elif own is not None and own != vosk.rnnlm:
            own.rename(vosk.rnnlm)
            done.append(f"Put back {vosk.rnnlm}.")
        return done


@contextmanager
def changing(vosk: VoskDir) -> Iterator[VoskChanges]:
    """One command at a time."""
    if not vosk.path.is_dir():
        raise RnnlmError(f"{vosk.path}: there is no such folder; give the folder of a Vosk model.")
    with staging(vosk.path) as aside:
        yield VoskChanges(vosk, aside)
