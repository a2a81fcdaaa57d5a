"""Kaldi's text form of a sparse matrix (`word_feats.txt`): the row number, then pairs of column and value."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from rnnlm.arrays import Ints, SparseRows, offsets_of
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.kaldi.number_rows import read_number_rows


def sparse_row_lines(
    rows: Iterable[dict[int, float]], format_value: Callable[[float], str] = "{:.3g}".format
) -> Iterator[str]:
    """By default to Kaldi's three digits."""
    format_value = functools.lru_cache(10_000)(format_value)
    for index, row in enumerate(rows):
        yield f"{index}\t" + " ".join([f"{column} {format_value(row[column])}" for column in sorted(row)])


def exactly(value: float) -> str:
    """The fewest digits that give back the same float32."""
    return str(np.float32(value)).removesuffix(".0")


def read_sparse_rows(path: Path) -> SparseRows:
    rows = read_number_rows(path)

    def refuse_any(wrong_rows: Ints) -> None:
        if len(wrong_rows):
            row = int(wrong_rows[0])
            raise RnnlmError(
                f"{place(path, int(rows.lines[row]))}: expected the word id {row}, then pairs of feature and value; "
                "make the file again."
            )

    row_numbers = np.arange(len(rows.heads))
    refuse_any(np.flatnonzero((rows.heads != row_numbers) | (rows.lengths % 2 != 0)))
    counts, columns, values = rows.lengths // 2, rows.tails[0::2], rows.tails[1::2]
    is_bad_column = (columns < 0) | (columns >= 2**31) | (columns % 1 != 0)
    is_bad_value = np.abs(values) > np.finfo(np.float32).max
    refuse_any(np.repeat(row_numbers, counts)[is_bad_column | is_bad_value])
    return SparseRows(offsets_of(counts), columns.astype(np.int64), values.astype(np.float32))
