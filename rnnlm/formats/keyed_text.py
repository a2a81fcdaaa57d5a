"""Files with a line for each utterance: Kaldi's `text` and tables, whose ids come first, and sclite's trn files."""

import re
from collections.abc import Iterable
from pathlib import Path

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.text_file import read_rows, source_name

Transcripts = dict[str, list[str]]  # the words of each utterance
_TRN_ID = re.compile(r"\(.+\)")


def _keyed(path: Path, rows: Iterable[tuple[int, list[str]]]) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for number, (key, *fields) in rows:
        if key in table:
            raise RnnlmError(
                f"{place(source_name(path), number)}: {quoted(key)} has a line already; "
                "give each utterance one line, which starts with its id."
            )
        table[key] = fields
    return table


def read_keyed_text(path: Path) -> dict[str, list[str]]:
    return _keyed(path, read_rows(path))


def _is_trn(path: Path, last_fields: list[str]) -> bool:
    if not all(_TRN_ID.fullmatch(field) for field in last_fields):
        return False
    # One line could as well be Kaldi's, and end in a word such as (laughter).
    are_ids = len(last_fields) > 1 and len(set(last_fields)) == len(last_fields)
    return are_ids or ".trn" in path.suffixes


def read_transcripts(path: Path) -> Transcripts:
    """Lines are `UTTERANCE WORD...`, or all of them are `WORD... (UTTERANCE)`."""
    rows = list(read_rows(path))
    if rows and rows[0][1][0].startswith('{"'):
        raise RnnlmError(f"{source_name(path)}: this is JSON; give lines of an utterance id and then its words.")
    if _is_trn(path, [fields[-1] for _, fields in rows]):
        rows = [(number, [fields[-1][1:-1], *fields[:-1]]) for number, fields in rows]
    return _keyed(path, rows)
