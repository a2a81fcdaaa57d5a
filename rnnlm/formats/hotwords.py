"""A list of hot words: a word or a phrase on each line, and perhaps a weight, as `:3.5` or after a tab."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from rnnlm.errors import RnnlmError, place, quoted
from rnnlm.formats.files.text import read_lines, source_name, split_words
from rnnlm.formats.nbest import NUMBER

_log = logging.getLogger(__name__)
DEFAULT_WEIGHT = 2.0
_MAX_WEIGHT = 1000
_MAX_WORDS = 50
_WEIGHTED = re.compile(rf"(?P<text>.*?)((?<!\d):\s*|\t)(?P<weight>{NUMBER.pattern}|-?\d+,\d+)")  # 3:30 is a time
_SEPARATOR = re.compile(r"[;\t，、；]|,(?!\d{3}\b)|(?<!\d),")  # but not the comma of 1,000


class Hotword(NamedTuple):
    text: str
    weight: float
    where: str


def _parse_line(line: str, where: str) -> Hotword:
    words = split_words(line)
    if len(words) > _MAX_WORDS:
        raise RnnlmError(f"{where}: it has over {_MAX_WORDS} words; give one short phrase on each line.")
    weighted = _WEIGHTED.fullmatch(line)
    text = weighted["text"].strip() if weighted else line
    if "▁" in text:
        raise RnnlmError(f"{where}: these are a recogniser's pieces, with ▁; write the words as they are spelt.")
    if _SEPARATOR.search(text):
        raise RnnlmError(
            f"{where}: {quoted(line)} has several fields; give one phrase on each line, without commas, "
            "and any weight as in 'Tarbrook :3.5'."
        )
    if weighted:
        weight = float(weighted["weight"].replace(",", "."))
        if abs(weight) > _MAX_WEIGHT:
            raise RnnlmError(f"{where}: the weight is over {_MAX_WEIGHT}; 10 is already a strong one.")
        return Hotword(text, weight, where)
    if words[-1].startswith(":"):
        raise RnnlmError(f"{where}: {quoted(words[-1])} is not a weight; write one such as :3.5, after a blank.")
    if len(words) > 1 and NUMBER.fullmatch(words[-1]):
        raise RnnlmError(
            f"{where}: {quoted(words[-1])} could be a weight or a word; "
            f"write :{words[-1]} for a weight, or add :{DEFAULT_WEIGHT:g} after it."
        )
    return Hotword(line, DEFAULT_WEIGHT, where)


def parse_hotwords(source: str, lines: Iterable[tuple[int, str]]) -> list[Hotword]:
    filled = ((number, line.strip().strip(",;\t ")) for number, line in lines)  # A spreadsheet writes empty cells.
    return [_parse_line(line, place(source, number)) for number, line in filled if line]


def read_hotwords(path: Path) -> list[Hotword]:
    hotwords = parse_hotwords(source_name(path), read_lines(path))
    if not hotwords:
        _log.warning("%s: it is empty, so no word is favoured.", source_name(path))
    return hotwords
