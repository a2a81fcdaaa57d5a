"""The word embedding: rows of a table, or sums of the rows of each word's features."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.model.device import to_device


@dataclass(frozen=True)
class _SparseMatrix:
    """`SparseRows` on a device."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: SparseRows, device: torch.device) -> "_SparseMatrix":
        return cls(*(to_device(part, device) for part in (rows.offsets, rows.columns, rows.values)))

    def times(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns, dense, self.offsets, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )


@dataclass(frozen=True)
class Lookup:
    """How W distinct words are made from R rows of the table. No other row is read or updated."""

    rows: Tensor  # [R]
    features_of_words: _SparseMatrix | None = None
    words_of_rows: _SparseMatrix | None = None

    def row_gradient(self, word_gradient: Tensor) -> Tensor:
        """[W, D] -> [R, D]."""
        return self.words_of_rows.times(word_gradient) if self.words_of_rows else word_gradient


def _transposed(matrix: SparseRows) -> tuple[Ints, SparseRows]:
    """The columns that have entries, and a matrix with each of them as a row."""
    # Each key is an entry's column and then its index. Sorting them is several times quicker than a stable argsort.
    keys = np.sort(matrix.columns << 32 | np.arange(len(matrix.columns)))
    columns, order = np.divmod(keys, 1 << 32)
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    offsets = np.append(starts, len(columns))
    return columns[starts], SparseRows(offsets, matrix.row_of_entries()[order], matrix.values[order])


class Embedding:
    def __init__(self, table: Floats, features: SparseRows | None, device: torch.device) -> None:
        """`table` is [V, D], or [F, D] with the V x F `features`. On a CPU it is used, and trained, in place."""
        self.table = torch.as_tensor(table, device=device)
        self.features = features

    def lookup(self, words: Ints) -> Lookup:
        """Does not read the table, so it can run ahead of the trainer."""
        device = self.table.device
        if self.features is None:
            return Lookup(to_device(words, device))
        by_word = self.features.take(words)
        rows, by_row = _transposed(by_word)
        return Lookup(to_device(rows, device), _SparseMatrix.of(by_word, device), _SparseMatrix.of(by_row, device))

    def vectors(self, lookup: Lookup) -> Tensor:
        """[W, D]."""
        if lookup.features_of_words:
            return lookup.features_of_words.times(self.table)
        return self.table.index_select(0, lookup.rows)

    def all_vectors(self) -> Tensor:
        """[V, D]."""
        if self.features is None:
            return self.table
        return _SparseMatrix.of(self.features, self.table.device).times(self.table)
