"""A cache of a document's recent words, since names and topics come back (Grave, Joulin and Usunier, 2017).

Each word is kept with the network's output before it. It counts for more, the more the present output is like that one,
and the more recent it is. The constants were tuned on the Penn Treebank's dev text.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats

_WORDS_KEPT = 1000
_HALF_WEIGHT_AGE = 100  # in words
_SHARPNESS = 7.0
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class CacheCounts:
    """For each of N words: how much of the cache is that word, and how much there is in all. Both are weighted."""

    same_word: Floats
    total: Floats

    def mixed(self, scores: Floats, weight: float) -> Floats:
        """The model counts as 1. So a cache has little say while it is small, or has nothing like the present."""
        with np.errstate(divide="ignore"):
            return np.logaddexp(scores, np.log(weight * self.same_word)) - np.log1p(weight * self.total)

    @staticmethod
    def joined(parts: Sequence["CacheCounts"]) -> "CacheCounts":
        return CacheCounts(
            np.concatenate([part.same_word for part in parts]), np.concatenate([part.total for part in parts])
        )


def _unit_rows(outputs: Floats) -> Floats:
    return outputs / np.maximum(np.linalg.norm(outputs, axis=1, keepdims=True), 1e-12)


@dataclass(frozen=True)
class Cache:
    words: np.ndarray  # [C] strings
    keys: Floats  # [C, D] of length 1

    @classmethod
    def empty(cls, dim: int) -> "Cache":
        return cls(np.zeros(0, str), np.zeros((0, dim), np.float32))

    def extended(self, words: list[str], outputs: Floats) -> "Cache":
        """With N more words, and the [N, D] outputs before them."""
        return Cache(
            np.append(self.words, words[-_WORDS_KEPT:])[-_WORDS_KEPT:],
            np.concatenate([self.keys, _unit_rows(outputs[-_WORDS_KEPT:])])[-_WORDS_KEPT:],
        )

    def counts(self, words: list[str], outputs: Floats) -> CacheCounts:
        """For N words, and the [N, D] outputs before them."""
        _, numbers = np.unique(np.append(words, self.words), return_inverse=True)
        wanted, kept = numbers[: len(words)], numbers[len(words) :]
        ages = np.arange(len(kept), 0, -1, dtype=np.float32)
        recency = 1 / (1 + ages / _HALF_WEIGHT_AGE)
        same_word, total = np.zeros((2, len(words)))
        for start in range(0, len(words), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            likeness = recency * np.exp(_SHARPNESS * (_unit_rows(outputs[rows]) @ self.keys.T - 1))
            same_word[rows] = likeness.sum(axis=1, where=wanted[rows, None] == kept)
            total[rows] = likeness.sum(axis=1)
        return CacheCounts(same_word, total)
