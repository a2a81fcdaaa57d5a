"""The scores of many sentences, word by word."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rnnlm.arrays import Floats, Ints, offsets_of


@dataclass(frozen=True)
class WordScores:
    """For each of N sentences in turn: its words in the order of writing, and then its `</s>`."""

    scores: Floats
    is_known: NDArray[np.bool_]  # whether the model has the word, so that the unknown word did not stand for it
    offsets: Ints  # [N + 1] where each sentence starts

    def totals(self) -> Floats:
        """[N]."""
        return np.add.reduceat(self.scores, self.offsets[:-1], dtype=np.float64)

    @staticmethod
    def joined(parts: Sequence["WordScores"]) -> "WordScores":
        return WordScores(
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.is_known for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        )

    def by_sentence(self) -> list[Floats]:
        return np.split(self.scores, self.offsets[1:])[:-1]
