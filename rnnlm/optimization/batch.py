"""An eg as tensors, with its words renumbered so that a step touches only their embedding rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from torch import Tensor

from rnnlm.batches.layouts import Eg
from rnnlm.batches.sampler import distinct
from rnnlm.model.device import to_device
from rnnlm.model.embedding import Embedding, Lookup
from rnnlm.optimization.process_group import even_slices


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
    rows_of_sets: list[slice]  # the rows that each set of samples serves; Kaldi's serve times, so it has none

    @property
    def tensors(self) -> list[Tensor]:
        """All but those of the lookup."""
        samples = [] if self.samples is None else [self.samples]
        return [self.inputs, self.targets, self.weights, self.inverse_probs, *samples]

    def part(self, rows: slice) -> "Batch":
        """Some of the B rows, with all the words, and the samples that serve them."""
        length, num_rows = self.inputs.shape
        if rows == slice(0, num_rows):
            return self
        inputs = self.inputs[:, rows]
        targets = self.targets.view(length, num_rows)[:, rows].contiguous().flatten()
        weights = self.weights.view(length, num_rows)[:, rows].contiguous().flatten()
        share = inputs.shape[1] / num_rows
        part = replace(self, inputs=inputs, targets=targets, weights=weights, total_weight=self.total_weight * share)
        if not self.rows_of_sets:
            return part
        numbers = [
            n for n, served in enumerate(self.rows_of_sets) if served.start < rows.stop and rows.start < served.stop
        ]
        kept = slice(numbers[0], numbers[-1] + 1)
        return replace(
            part,
            samples=None if self.samples is None else self.samples[kept],
            inverse_probs=self.inverse_probs[kept],
            rows_of_sets=[
                slice(max(served.start, rows.start) - rows.start, min(served.stop, rows.stop) - rows.start)
                for served in self.rows_of_sets[kept]
            ],
        )


class BatchMaker:
    def __init__(self, embedding: Embedding, all_words: bool = False) -> None:
        """With `all_words`, every batch looks up the whole vocabulary, so that W and R never change."""
        self._all_words = all_words
        self._embedding = embedding
        self._vocab_size = len(embedding.table if embedding.features is None else embedding.features)
        self._position_of_word = np.zeros(self._vocab_size, np.int64)

    @cached_property
    def _whole_vocabulary(self) -> Lookup:
        return self._embedding.lookup(np.arange(self._vocab_size))

    def __call__(self, eg: Eg) -> Batch:
        minibatch, device = eg.minibatch, self._embedding.table.device
        inputs, targets = minibatch.inputs, minibatch.targets.ravel()
        if eg.samples and self._all_words:
            lookup, samples = self._whole_vocabulary, to_device(eg.samples.words, device)
            inverse_probs = eg.samples.inverse_probs
        elif eg.samples:
            words = distinct(np.concatenate([inputs.ravel(), targets, eg.samples.words.ravel()]))
            self._position_of_word[words] = np.arange(len(words))
            lookup = self._embedding.lookup(words)
            inputs, targets = self._position_of_word[inputs], self._position_of_word[targets]
            samples = to_device(self._position_of_word[eg.samples.words], device)
            inverse_probs = eg.samples.inverse_probs
        else:
            lookup, samples = self._whole_vocabulary, None
            inverse_probs = np.ones((1, self._vocab_size), np.float32)
            inverse_probs[0, 0] = 0  # id 0 is no word
        are_by_rows = eg.samples is None or eg.samples.are_by_rows
        return Batch(
            lookup,
            inputs=to_device(inputs, device),
            targets=to_device(targets, device),
            weights=to_device(minibatch.weights.ravel(), device),
            samples=samples,
            inverse_probs=to_device(inverse_probs, device),
            num_words=int(np.count_nonzero(minibatch.weights)),
            total_weight=float(minibatch.weights.sum()),
            rows_of_sets=even_slices(slice(0, inputs.shape[1]), len(inverse_probs)) if are_by_rows else [],
        )
