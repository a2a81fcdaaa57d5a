"""Putting exported files into a Vosk model so that nothing of the user's is lost, and taking them out again.

A record in the model's folder has the checksum of all that we have put there. It is written before any file is moved,
so it tells our files from the user's wherever an export was stopped.
"""

import hashlib
import itertools
import logging
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.atomic import atomic_path
from rnnlm.formats.encoding import to_bytes
from rnnlm.formats.vosk import VoskDir, missing_words_file
from rnnlm.workdir.records import read_typed_record, write_typed_record

_log = logging.getLogger(__name__)


@dataclass
class ExportRecord:
    checksums: list[str] = field(default_factory=list)
    earlier_rnnlm: int | None = None  # the number of the backup that holds the model's own RNNLM


def _checksum(path: Path) -> str:
    """Of a file, or of a folder's names and files."""
    if path.is_dir():
        listing = "".join(f"{_checksum(entry)} {entry.name}\n" for entry in sorted(path.iterdir()))
        return hashlib.sha256(to_bytes(listing)).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class VoskChanges:
    def __init__(self, vosk: VoskDir) -> None:
        self._vosk = vosk
        self._record = read_typed_record(vosk.export_record, ExportRecord) or ExportRecord()

    def is_ours(self, path: Path) -> bool:
        return bool(self._record.checksums) and path.exists() and _checksum(path) in self._record.checksums

    def is_users(self, path: Path) -> bool:
        return path.exists() and not self.is_ours(path)

    def original_grammar(self) -> Path:
        """The file that has the model's own grammar, so that a second export does not build on the first."""
        grammar, kept = self._vosk.grammar, self._vosk.original_grammar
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

    def install(self, moves: dict[Path, Path]) -> Path | None:
        """Move each written file or folder to its place. Returns the backup of the earlier RNNLM, if one was made."""
        vosk, record, backup = self._vosk, self._record, None
        if vosk.grammar in moves.values() and not vosk.original_grammar.exists():
            with atomic_path(vosk.original_grammar) as partial:
                shutil.copy2(vosk.grammar, partial)
        if vosk.rnnlm in moves.values() and vosk.rnnlm.exists():
            number = next(number for number in itertools.count(1) if not vosk.rnnlm_backup(number).exists())
            backup = vosk.rnnlm_backup(number)
            if self.is_users(vosk.rnnlm):
                record.earlier_rnnlm = number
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
        vosk, done = self._vosk, []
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
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
            done.append(f"Removed {path}.")
        with suppress(OSError):  # if it is absent, or has other files
            vosk.rescore.rmdir()
        done += self._restore_rnnlm()
        vosk.export_record.unlink()
        return done

    def _restore_rnnlm(self) -> list[str]:
        vosk, number = self._vosk, self._record.earlier_rnnlm
        if vosk.rnnlm.exists():
            _log.info("%s is kept, since it is not as an export left it.", vosk.rnnlm)
        elif number is not None and vosk.rnnlm_backup(number).exists():
            vosk.rnnlm_backup(number).rename(vosk.rnnlm)
            return [f"Put back {vosk.rnnlm}."]
        return []
