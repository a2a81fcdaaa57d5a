"""Files of `name=value` lines, as Kaldi's scripts take with `--config`. They are parsed, never executed."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.atomic import write_lines
from rnnlm.formats.files.text import read_lines

_ASSIGNMENT = re.compile(r"(?:--)?(?P<name>[A-Za-z_][\w-]*)=(?P<value>.*)", re.DOTALL)


def _assignments(line: str) -> Iterator[tuple[str, str]]:
    """Raises `ValueError` for an open quote, or for anything that is not an assignment."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";")
    lexer.whitespace_split = True
    for word in lexer:
        if word in (";", "export"):
            continue
        match = _ASSIGNMENT.fullmatch(word)
        if match is None:
            raise ValueError("not an assignment")
        yield match["name"].replace("-", "_"), match["value"]


def read_settings(path: Path) -> Iterator[tuple[int, str, str]]:
    """Line number, name (with `_` for `-`) and value of each assignment."""
    for number, line in read_lines(path, keep_bad_bytes=True):  # a value may be a file's name
        try:
            assignments = list(_assignments(line))
        except ValueError:
            raise RnnlmError(
                f"{place(path, number)}: expected name=value; put no blanks round '=', and quote a value that has any."
            ) from None
        for name, value in assignments:
            yield number, name, value


def setting_lines(settings: Mapping[str, str]) -> list[str]:
    for name, value in settings.items():
        if "\n" in value or "\r" in value:
            raise RnnlmError(f"{name}={value!r} cannot be saved, since it has a line break in it; rename that.")
    return [f"{name}={shlex.quote(value)}" for name, value in settings.items()]


def write_settings(path: Path, settings: Mapping[str, str]) -> None:
    write_lines(path, setting_lines(settings))
