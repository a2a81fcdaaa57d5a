"""How a training method wants its text: the shape of its minibatches, and how many words are sampled for each."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.batches.batching import like_length_minibatches, packed_minibatches
from rnnlm.batches.pieces import Minibatch, cut_pieces
from rnnlm.batches.sampler import distinct
from rnnlm.formats.symbols import SpecialIds
from rnnlm.options.training import TrainOptions
from rnnlm.text.splits import Split

_KALDI_ROWS = 128


class Layout(ABC):
    def __init__(self, options: TrainOptions, special: SpecialIds) -> None:
        self._options = options
        self._special = special

    @abstractmethod
    def minibatches(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Minibatch]:
        """`passes` holds the numbers of the sentences to read in each pass over the split."""

    @abstractmethod
    def sample_group_size(self, minibatch: Minibatch) -> int:
        """How many consecutive positions share a set of samples."""

    @abstractmethod
    def sample_set_size(self, minibatch: Minibatch) -> int:
        """How many words such a set has, its targets included."""


class LikeLengthLayout(Layout):
    """One sentence in a row, and one set of samples for the whole minibatch."""

    def minibatches(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Minibatch]:
        for sentences in passes:
            pieces = cut_pieces(split, sentences, self._options.chunk_length, rng)
            yield from like_length_minibatches(split, pieces, self._options.minibatch_size, self._special, rng)

    def sample_group_size(self, minibatch: Minibatch) -> int:
        return len(minibatch.inputs)

    def sample_set_size(self, minibatch: Minibatch) -> int:
        return self._options.num_samples + len(distinct(minibatch.targets))


class KaldiLayout(Layout):
    """Minibatches of a fixed shape with several sentences in a row, and a set of samples for every few positions."""

    def minibatches(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Minibatch]:
        length, size = self._options.chunk_length, self._options.minibatch_size
        num_rows = max(1, size // length) if size else _KALDI_ROWS
        pieces = cut_pieces(split, np.concatenate(passes), length, rng)
        return packed_minibatches(split, pieces, (length, num_rows), self._special)

    def sample_group_size(self, minibatch: Minibatch) -> int:
        return self._options.sample_group_size

    def sample_set_size(self, minibatch: Minibatch) -> int:
        most_targets = self._options.sample_group_size * minibatch.inputs.shape[1]
        if self._options.num_samples > most_targets:
            return self._options.num_samples
        # Kaldi's count includes the targets, and Kaldi aborts if they leave no room. We make room.
        return self._options.num_samples + most_targets
