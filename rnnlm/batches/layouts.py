"""How a training method wants its text: the shape of its minibatches, and the words that are sampled for each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import ClassVar

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.batches.batching import like_length_minibatches, packed_minibatches
from rnnlm.batches.pieces import Minibatch, cut_pieces
from rnnlm.batches.sampler import Sampler, Samples, smoothed_unigram
from rnnlm.batches.unigram_sampler import UnigramSampler
from rnnlm.formats.kaldi.sampling_lm import SamplingLm
from rnnlm.formats.symbols import SpecialIds
from rnnlm.options.training import TrainOptions
from rnnlm.text.splits import Split

_KALDI_ROWS = 128
_NUM_FIXED_SHAPES = 8


@dataclass(frozen=True)
class Eg:
    minibatch: Minibatch
    samples: Samples | None  # None: every word is scored


class Layout(ABC):
    samples_by_history: ClassVar[bool]  # or else by the unigram alone

    def __init__(self, options: TrainOptions, special: SpecialIds, sampling_lm: SamplingLm | None) -> None:
        self._options = options
        self._special = special

    @abstractmethod
    def egs(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Eg]:
        """`passes` holds the numbers of the sentences to read in each pass over the split."""


class LikeLengthLayout(Layout):
    """One sentence in a row, and a few sets of samples, each for some rows, which need not have their targets."""

    samples_by_history = False

    def __init__(self, options: TrainOptions, special: SpecialIds, sampling_lm: SamplingLm | None) -> None:
        super().__init__(options, special, sampling_lm)
        self._sampler = None
        if sampling_lm and 2 * options.num_samples < len(sampling_lm.unigram) - 1:
            self._sampler = UnigramSampler(smoothed_unigram(sampling_lm, special), options.num_samples)

    def egs(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Eg]:
        samples = self._sampler.samples(self._options.num_sample_sets, rng) if self._sampler else repeat(None)
        return map(Eg, self._minibatches(split, passes, rng), samples)

    def _minibatches(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Minibatch]:
        options = self._options
        length_step = math.ceil(options.chunk_length / _NUM_FIXED_SHAPES) if options.fixed_shapes else None
        for sentences in passes:
            pieces = cut_pieces(split, sentences, options.chunk_length, rng)
            yield from like_length_minibatches(
                split, pieces, options.minibatch_size, self._special, rng, length_step, options.mixed_length
            )


class KaldiLayout(Layout):
    """Minibatches of a fixed shape with several sentences in a row, and a set of samples for every few positions."""

    samples_by_history = True

    def __init__(self, options: TrainOptions, special: SpecialIds, sampling_lm: SamplingLm | None) -> None:
        super().__init__(options, special, sampling_lm)
        self._sampler = Sampler(sampling_lm, special) if sampling_lm else None

    def egs(self, split: Split, passes: list[Ints], rng: np.random.Generator) -> Iterator[Eg]:
        length, size = self._options.chunk_length, self._options.minibatch_size
        num_rows = max(1, size // length) if size else _KALDI_ROWS
        pieces = cut_pieces(split, np.concatenate(passes), length, rng)
        for minibatch in packed_minibatches(split, pieces, (length, num_rows), self._special):
            yield Eg(minibatch, self._samples(minibatch, rng))

    def _samples(self, minibatch: Minibatch, rng: np.random.Generator) -> Samples | None:
        group_size, set_size = self._options.sample_group_size, self._options.num_samples
        most_targets = group_size * minibatch.inputs.shape[1]
        if set_size <= most_targets:
            # Kaldi's count includes the targets, and Kaldi aborts if they leave no room. We make room.
            set_size += most_targets
        if self._sampler is None or set_size >= self._sampler.num_words:
            return None
        return self._sampler.sample(minibatch, group_size, set_size, rng)
