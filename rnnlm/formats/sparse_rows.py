"""Kaldi's text form of a sparse matrix (`word_feats.txt`): the row number, then pairs of column and value."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from rnnlm.arrays import SparseRows, offsets_of
from rnnlm.errors import RnnlmError, place
from rnnlm.formats.number_rows import read_number_rows


def sparse_row_lines(
    rows: Iterable[dict[int, float]], spelt: Callable[[float], str] = "{:.3g}".format
) -> Iterator[str]:
    """By default to Kaldi's three digits."""
    spelt = functools.lru_cache(10_000)(spelt)
    for index, row in enumerate(rows):
        yield f"{index}\t" + " ".join([f"{column} {spelt(row[column])}" for column in sorted(row)])


def exactly(value: float) -> str:
    """The fewest digits that give back the same float32."""
    return str(np.float32(value)).removesuffix(".0")


def read_sparse_rows(path: Path) -> SparseRows:
    rows = read_number_rows(path)
    counts, odd = np.divmod(rows.lengths, 2)
    wrong = (odd == 1) | (rows.heads != np.arange(len(counts)))
    if not wrong.any():
        columns = rows.tails[0::2]
        bad_columns = (columns < 0) | (columns >= 2**31) | (columns % 1 != 0)
        wrong[np.repeat(np.arange(len(counts)), counts)[bad_columns]] = True
    if wrong.any():
        row = int(wrong.argmax())
        raise RnnlmError(
            f"{place(path, int(rows.lines[row]))}: expected the word id {row}, then pairs of feature and value; "
            "make the file again."
        )
    return SparseRows(offsets_of(counts), columns.astype(np.int64), rows.tails[1::2].astype(np.float32))
