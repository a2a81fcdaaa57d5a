"""The word embedding: rows of a table, or sums of the rows of each word's features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.kernels.library import call, new_matrix
from rnnlm.model.device import to_device

_LONGEST_RUN = 256
_ENTRIES_OF_A_TASK = 4096
# Shares tasks among threads. Where one is given, sparse products are by our kernel.
Runner = Callable[[Sequence[Callable[[], None]]], object]


@dataclass(frozen=True)
class _SparseMatrix:
    """`SparseRows` on a device."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: SparseRows, device: torch.device) -> "_SparseMatrix":
        return cls(*(to_device(part, device) for part in (rows.offsets, rows.columns, rows.values)))

    def times(self, dense: Tensor, run: Runner | None = None) -> Tensor:
        if run:
            return torch.from_numpy(self._times_by_kernel(dense.numpy(), run))
        return functional.embedding_bag(
            self.columns, dense, self.offsets, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )

    def _times_by_kernel(self, dense: Floats, run: Runner) -> Floats:
        offsets, entries = self.offsets.numpy(), (self.columns.numpy(), self.values.numpy())
        result = new_matrix(len(offsets) - 1, dense.shape[1])
        cuts = np.searchsorted(offsets, np.arange(_ENTRIES_OF_A_TASK, offsets[-1], _ENTRIES_OF_A_TASK)).tolist()
        shares = pairwise([0, *cuts, len(result)])
        run([partial(call, "sparse_product", offsets[i:], *entries, dense, result[i:j]) for i, j in shares])
        return result


def _in_two_factors(matrix: SparseRows) -> list[SparseRows]:
    """One that sums short runs of a row's entries, and one that adds up each row's runs.

    A GPU gives a whole row to one thread, and the row of a common feature has an entry for every word.
    """
    run_offsets = np.union1d(matrix.offsets, np.arange(0, len(matrix.columns), _LONGEST_RUN))
    runs = np.arange(len(run_offsets) - 1)
    return [
        SparseRows(run_offsets, matrix.columns, matrix.values),
        SparseRows(np.searchsorted(run_offsets, matrix.offsets), runs, np.ones(len(runs), np.float32)),
    ]


@dataclass(frozen=True)
class Lookup:
    """How W distinct words are made from R rows of the table. No other row is read or updated."""

    rows: Tensor  # [R]
    features_of_words: _SparseMatrix | None = None
    words_of_rows: tuple[_SparseMatrix, ...] = ()  # its transpose, as factors that are applied in turn

    def row_gradient(self, word_gradient: Tensor, run: Runner | None = None) -> Tensor:
        """[W, D] -> [R, D]."""
        gradient = word_gradient
        for factor in self.words_of_rows:
            gradient = factor.times(gradient, run)
        return gradient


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
        factors = _in_two_factors(by_row) if device.type == "cuda" else [by_row]
        words_of_rows = tuple(_SparseMatrix.of(factor, device) for factor in factors)
        return Lookup(to_device(rows, device), _SparseMatrix.of(by_word, device), words_of_rows)

    def vectors(self, lookup: Lookup, run: Runner | None = None) -> Tensor:
        """[W, D]."""
        if lookup.features_of_words:
            return lookup.features_of_words.times(self.table, run)
        return self.table.index_select(0, lookup.rows)

    def all_vectors(self) -> Tensor:
        """[V, D]."""
        if self.features is None:
            return self.table
        return _SparseMatrix.of(self.features, self.table.device).times(self.table)
