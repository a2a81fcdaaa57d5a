"""Quick reading of the large text files that hold only numbers: splits and word features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints, offsets_of
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.files.text import Block, read_blocks


@dataclass(frozen=True)
class NumberRows:
    """The lines that are not blank, each split into its first number and the rest."""

    lines: Ints  # [N] line numbers
    heads: Floats  # [N]
    lengths: Ints  # [N] how many numbers follow the head
    tails: Floats  # [sum of lengths]


def _finite_numbers(text: str) -> Floats:
    """Raises `ValueError` if the text holds anything else."""
    if not text.strip():
        return np.zeros(0)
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


def read_number_rows(path: Path) -> NumberRows:
    parts: list[Floats] = [np.zeros(0)]
    fields_in_line: list[int] = []
    for block in read_blocks(path):
        try:
            parts.append(_finite_numbers(block.text))
        except ValueError:
            where = place(block.source, _first_bad_line(block))
            raise RnnlmError(f"{where}: expected only numbers; make the file again.") from None
        fields_in_line += [len(line.split()) for _, line in block.numbered_lines()]
    numbers, sizes = np.concatenate(parts), np.array(fields_in_line, np.int64)
    filled = np.flatnonzero(sizes)
    heads = offsets_of(sizes)[filled]
    return NumberRows(
        lines=filled + 1, heads=numbers[heads], lengths=sizes[filled] - 1, tails=np.delete(numbers, heads)
    )
