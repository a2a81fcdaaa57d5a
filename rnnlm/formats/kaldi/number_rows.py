"""Quick reading of the large text files that hold only numbers: splits and word features."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.text import Block, read_blocks


class NumberRows(NamedTuple):
    """The lines that are not blank, each split into its first number and the rest."""

    lines: Ints  # [N] line numbers
    heads: Floats  # [N]
    lengths: Ints  # [N] how many numbers follow the head
    tails: Floats  # [sum of lengths]


def _finite_numbers(text: str) -> Floats:
    """Raises `ValueError` if the text holds anything else."""
    if not text.strip():
        return np.zeros(0)
    if not text.encode().translate(None, b"0123456789 \t\n"):  # Integers parse five times as quickly as floats.
        return np.fromstring(text, np.uint64, sep=" ").astype(np.float64)
    numbers = np.loadtxt([text.replace("\n", " ")], comments=None, ndmin=1)
    if not np.isfinite(numbers).all():
        raise ValueError("not a finite number")
    return numbers


def _first_bad_line(block: Block) -> int:
    for number, line in block.numbered_lines():
        try:
            _finite_numbers(line)
        except ValueError:
            return number
    return block.first_line


def _rows_of(block: Block) -> NumberRows:
    lines, heads, tails = [], [], []
    for number, line in block.numbered_lines():
        if fields := line.split(None, 1):
            lines.append(number)
            heads.append(fields[0])
            tails.append(fields[1] if len(fields) > 1 else "")
    lengths = [len(tail.split()) for tail in tails]
    return NumberRows(
        np.array(lines, np.int64),
        _finite_numbers(" ".join(heads)),
        np.array(lengths, np.int64),
        _finite_numbers(" ".join(tails)),
    )


def read_number_rows(path: Path) -> NumberRows:
    parts = [_rows_of(Block(str(path), 1, ""))]
    for block in read_blocks(path):
        try:
            parts.append(_rows_of(block))
        except ValueError:
            where = place(block.source, _first_bad_line(block))
            raise RnnlmError(f"{where}: expected only numbers; make the file again.") from None
    return NumberRows(*map(np.concatenate, zip(*parts)))
