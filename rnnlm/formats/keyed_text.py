"""Files with a line for each utterance: Kaldi's `text` and tables, whose ids come first, and sclite's trn files."""

import re
from collections.abc import Iterable
from pathlib import Path

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import read_rows, source_name
from rnnlm.formats.records import LINES_LOOKED_AT, refuse_timed_file

Transcripts = dict[str, list[str]]  # the words of each utterance
_TRN_ID = re.compile(r"\(.+\)")
_SPHINX_SCORE = re.compile(r"-?[0-9]+\)")
Rows = list[tuple[int, list[str]]]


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


def _without_sphinx_score(fields: list[str]) -> list[str]:
    """CMU Sphinx ends a line with `(UTTERANCE SCORE)`."""
    if len(fields) > 1 and fields[-2].startswith("(") and _SPHINX_SCORE.fullmatch(fields[-1]):
        return [*fields[:-2], f"{fields[-2]})"]
    return fields


def parse_transcripts(path: Path, rows: Rows) -> Transcripts:
    """Lines are `UTTERANCE WORD...`, or all of them are `WORD... (UTTERANCE)`."""
    if rows and rows[0][1][0].startswith('{"'):
        raise RnnlmError(f"{source_name(path)}: this is JSON; give lines of an utterance id and then its words.")
    first_lines = [" ".join(fields) for _, fields in rows[:LINES_LOOKED_AT]]
    refuse_timed_file(path, first_lines, "write each utterance or recording as a line of its id and then its words")
    as_trn = [(number, _without_sphinx_score(fields)) for number, fields in rows]
    if _is_trn(path, [fields[-1] for _, fields in as_trn]):
        rows = [(number, [fields[-1][1:-1], *fields[:-1]]) for number, fields in as_trn]
    return _keyed(path, rows)


def read_transcripts(path: Path) -> Transcripts:
    return parse_transcripts(path, list(read_rows(path)))
