"""Naming files that are text, but hold records with times or fields, which would otherwise pass for words."""

import csv
import re
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.files.compression import COMPRESSED_SUFFIXES
from rnnlm.formats.files.text import source_name, split_words

LINES_LOOKED_AT = 20
_TIME = re.compile(r"[0-9]+\.[0-9]+")
_CUE_TIMES = re.compile(r"\s*[0-9:]+[.,][0-9]+ +--> +[0-9:]+[.,][0-9]+")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\{')
_TIMED_FORMATS = {"STM": slice(3, 5), "CTM": slice(2, 4)}  # where their times are


def extension_of(path: Path) -> str:
    """In lower case, and under any compression."""
    return Path(path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name).suffix.lower()


def refuse_timed_file(path: Path, lines: list[str], remedy: str) -> None:
    """`lines` are the first that are not blank."""
    rows = [split_words(line) for line in lines if not line.startswith(";;")]
    for name, times in _TIMED_FORMATS.items():
        has_times = all(
            len(fields) >= 5 and fields[1].isalnum() and all(map(_TIME.fullmatch, fields[times])) for fields in rows
        )
        if extension_of(path) == f".{name.lower()}" or (rows and has_times):
            raise RnnlmError(f"{source_name(path)}: this is NIST's {name} format, with channels and times; {remedy}.")
    if any(map(_CUE_TIMES.match, lines)):
        raise RnnlmError(f"{source_name(path)}: these are subtitles, with times; {remedy}.")


def _num_columns(path: Path, lines: list[str]) -> int:
    """Of a table, all of whose rows are alike. Text with tabs or commas in it has 1."""
    if extension_of(path) == ".csv":
        rows = ([len(row) for row in csv.reader((line[:10_000] for line in lines), delimiter=mark)] for mark in ",;\t")
        return max(widths[0] if len(set(widths)) == 1 else 1 for widths in rows)
    widths = {line.strip().count("\t") + 1 for line in lines}
    is_table = extension_of(path) == ".tsv" or (len(lines) > 2 and " " in "".join(lines))
    return min(widths) if is_table and len(widths) == 1 else 1


def refuse_records(path: Path, lines: list[str], has_ids: bool) -> None:
    """For a file that is to hold sentences. `lines` are the first that are not blank."""
    if not lines:
        return
    source = source_name(path)
    if extension_of(path) in (".json", ".jsonl") or _JSON.match("".join(lines[:3])):
        raise RnnlmError(f"{source}: this is JSON; write its field of text to a plain file, as with jq -r .text.")
    if any(map(_CUE_TIMES.match, lines)):
        raise RnnlmError(f"{source}: these are subtitles; give them as a file whose name ends in .srt or .vtt.")
    refuse_timed_file(path, lines, "write only its sentences to a plain file, one on a line")
    columns = _num_columns(path, lines)
    if columns > (2 if has_ids or extension_of(path) not in (".csv", ".tsv") else 1):
        raise RnnlmError(
            f"{source}: this is a table of {columns} columns; write its column of text to a plain file, as with cut -f."
        )
