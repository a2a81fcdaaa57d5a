"""Quick reading of the large text files that hold only numbers: splits and word features."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.text_file import Block, read_blocks


@dataclass(frozen=True)
class NumberRows:
    """The lines that are not blank, each split into its first number and the rest."""

    lines: Ints  # [N] line numbers
    heads: Floats  # [N]
    lengths: Ints  # [N] how many numbers follow the head
    tails: Floats  # [sum of lengths]


def _parse(text: str) -> Floats | None:
    """All numbers, with NaN for each line end; None if there is anything else."""
    with warnings.catch_warnings(action="error"):  # older NumPy only warns of a bad number
        try:
            numbers = np.fromstring(text.replace("\n", " nan "), sep=" ")
        except (ValueError, DeprecationWarning):
            return None
    return numbers if np.count_nonzero(~np.isfinite(numbers)) == text.count("\n") else None


def _parse_block(block: Block) -> Floats:
    if (numbers := _parse(block.text)) is None:
        number = next(number for number, line in block.numbered_lines() if _parse(line + "\n") is None)
        raise RnnlmError(f"{place(block.source, number)}: expected only numbers; make the file again.")
    return numbers


def read_number_rows(path: Path) -> NumberRows:
    numbers = np.concatenate([np.zeros(0), *map(_parse_block, read_blocks(path))])
    is_tail = ~np.isnan(numbers)
    ends = np.flatnonzero(~is_tail)
    sizes = np.diff(ends, prepend=-1) - 1
    filled = np.flatnonzero(sizes)
    starts = (ends - sizes)[filled]
    is_tail[starts] = False
    return NumberRows(filled + 1, numbers[starts], sizes[filled] - 1, numbers[is_tail])
