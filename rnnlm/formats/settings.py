"""Files of `name=value` lines, as Kaldi's scripts take with `--config`. They are parsed, never executed."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.atomic import write_lines
from rnnlm.formats.text_file import read_lines

_ASSIGNMENT = re.compile(r"(?:--)?([A-Za-z_][\w-]*)=(.*)", re.DOTALL)


def read_settings(path: Path) -> Iterator[tuple[int, str, str]]:
    """Line number, name (with `_` for `-`) and value of each assignment."""
    for number, line in read_lines(path):
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";")
        lexer.whitespace_split = True
        try:
            matches = [_ASSIGNMENT.fullmatch(word) for word in lexer if word not in (";", "export")]
        except ValueError:  # an open quote
            matches = [None]
        for match in matches:
            if not match:
                raise RnnlmError(
                    f"{place(path, number)}: expected name=value; put no blanks round '=', "
                    "and quote a value that has any."
                )
            yield number, match[1].replace("-", "_"), match[2]


def write_settings(path: Path, settings: Mapping[str, str]) -> None:
    write_lines(path, (f"{name}={shlex.quote(value)}" for name, value in settings.items()))
