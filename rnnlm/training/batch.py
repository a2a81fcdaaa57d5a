"""An eg as tensors, with its words renumbered so that a step touches only their embedding rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from rnnlm.arrays import Ints
from rnnlm.batches.sampler import distinct
from rnnlm.batches.stream import Eg
from rnnlm.model.device import to_device
from rnnlm.model.embedding import Embedding, Lookup


@dataclass(frozen=True)
class Batch:
    """Word numbers are positions among the W words of `lookup`."""

    lookup: Lookup
    inputs: Tensor  # [T, B]
    targets: Tensor  # [T B]
    weights: Tensor  # [T B]
    samples: Tensor | None  # [groups, K]; None for all W words in one group
    inverse_probs: Tensor  # [groups, K]
    num_words: int  # positions that have a weight
    total_weight: float

    def part(self, rows: slice) -> "Batch":
        """Some of the B rows, with all the words and samples."""
        length, num_rows = self.inputs.shape
        inputs = self.inputs[:, rows]
        targets, weights = (values.view(length, -1)[:, rows].flatten() for values in (self.targets, self.weights))
        share = inputs.shape[1] / num_rows
        return replace(self, inputs=inputs, targets=targets, weights=weights, total_weight=self.total_weight * share)


class BatchMaker:
    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding
        self._vocab_size = len(embedding.table if embedding.features is None else embedding.features)
        self._position_of_word = np.zeros(self._vocab_size, np.int64)

    @cached_property
    def _whole_vocabulary(self) -> Lookup:
        return self._embedding.lookup(np.arange(self._vocab_size))

    def __call__(self, eg: Eg) -> Batch:
        minibatch, device = eg.minibatch, self._embedding.table.device

        def positions(words: Ints) -> Tensor:
            return to_device(self._position_of_word[words] if eg.samples else words, device)

        if eg.samples:
            words = distinct(np.append(minibatch.inputs, eg.samples.words))
            self._position_of_word[words] = np.arange(len(words))
            lookup, inverse_probs = self._embedding.lookup(words), eg.samples.inverse_probs
        else:
            lookup, inverse_probs = self._whole_vocabulary, np.ones((1, self._vocab_size), np.float32)
            inverse_probs[0, 0] = 0  # id 0 is no word
        return Batch(
            lookup,
            positions(minibatch.inputs),
            positions(minibatch.targets.ravel()),
            to_device(minibatch.weights.ravel(), device),
            positions(eg.samples.words) if eg.samples else None,
            to_device(inverse_probs, device),
            int(np.count_nonzero(minibatch.weights)),
            float(minibatch.weights.sum()),
        )
