"""Files whose lines start with an utterance id, such as Kaldi's `text`."""

from pathlib import Path

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.text_file import read_rows


def read_keyed_text(path: Path) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for number, (key, *fields) in read_rows(path):
        if key in table:
            raise RnnlmError(f"{place(path, number)}: {quoted(key)} has a line already; start each with its own id.")
        table[key] = fields
    return table
