"""The word embedding: rows of a table, or sums of the rows of each word's features."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rnnlm.arrays import Floats, Ints, SparseRows
from rnnlm.model.device import to_device


@dataclass(frozen=True)
class _Bags:
    """A sparse matrix on a device."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, rows: SparseRows, device: torch.device) -> "_Bags":
        return cls(*(to_device(part, device) for part in (rows.offsets, rows.columns, rows.values)))

    def times(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns, dense, self.offsets, mode="sum", per_sample_weights=self.values, include_last_offset=True
        )


@dataclass(frozen=True)
class Lookup:
    """How W distinct words are made from R rows of the table. No other row is read or updated."""

    rows: Tensor  # [R]
    features_of_words: _Bags | None = None
    words_of_rows: _Bags | None = None

    def row_gradient(self, word_gradient: Tensor) -> Tensor:
        """[W, D] -> [R, D]."""
        return self.words_of_rows.times(word_gradient) if self.words_of_rows else word_gradient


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
        # One sort of joined keys is several times quicker than a stable argsort.
        rows, order = np.divmod(np.sort(by_word.columns << 32 | np.arange(len(by_word.columns))), 1 << 32)
        starts = np.flatnonzero(np.diff(rows, prepend=-1))
        by_row = SparseRows(np.append(starts, len(rows)), by_word.row_of_entries()[order], by_word.values[order])
        return Lookup(to_device(rows[starts], device), _Bags.of(by_word, device), _Bags.of(by_row, device))

    def vectors(self, lookup: Lookup) -> Tensor:
        """[W, D]."""
        if lookup.features_of_words:
            return lookup.features_of_words.times(self.table)
        return self.table.index_select(0, lookup.rows)

    def all_vectors(self) -> Tensor:
        """[V, D]."""
        return self.table if self.features is None else _Bags.of(self.features, self.table.device).times(self.table)
