"""NumPy types, and the helpers for arrays that several packages share."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]

KEY_STEP = 1 << 32  # a key is its first number times this, plus its second
_MAX_EM_ROUNDS = 2000


def offsets_of(lengths: Ints | list[int]) -> Ints:
    """[N] lengths -> [N + 1] positions at which each run starts, then the total."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def keys_of(firsts: Ints, seconds: Ints | int) -> Ints:
    """One number for each pair, which sorts by the first and then by the second."""
    return firsts.astype(np.int64) * KEY_STEP + seconds


def concatenated_ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, joined."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix in which row r has `values[offsets[r]:offsets[r + 1]]` in the like slice of `columns`."""

    offsets: Ints
    columns: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def joined(self, below: "SparseRows") -> "SparseRows":
        offsets = np.append(self.offsets, self.offsets[-1] + below.offsets[1:])
        return SparseRows(offsets, np.append(self.columns, below.columns), np.append(self.values, below.values))

    def with_entries(self, rows: Ints, columns: Ints | int, values: Floats | float) -> "SparseRows":
        """One more at the end of each of the `rows`, which rise."""
        lengths, ends = np.diff(self.offsets), self.offsets[rows + 1]
        lengths[rows] += 1
        return SparseRows(
            offsets_of(lengths), np.insert(self.columns, ends, columns), np.insert(self.values, ends, values)
        )

    def row_of_entries(self) -> Ints:
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def take(self, rows: Ints) -> "SparseRows":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        entries = concatenated_ranges(self.offsets[rows], lengths)
        return SparseRows(offsets_of(lengths), self.columns[entries], self.values[entries])

    def rows(self) -> Iterator[dict[int, float]]:
        for start, end in itertools.pairwise(self.offsets.tolist()):
            yield dict(zip(self.columns[start:end].tolist(), self.values[start:end].tolist()))


def mixture_weights(probs: Floats) -> Floats:
    """[models, events] -> the [models] weights of the likeliest linear mixture, by expectation-maximisation."""
    weights = np.full(len(probs), 1 / len(probs))
    for _ in range(_MAX_EM_ROUNDS):
        earlier = weights
        mixture = np.maximum(weights @ probs, 1e-300)
        # Each model's new weight is its mean share in the events.
        weights = weights * (probs @ (1 / mixture)) / probs.shape[1]
        if np.abs(weights - earlier).max() < 1e-6:
            break
    return weights / weights.sum()
