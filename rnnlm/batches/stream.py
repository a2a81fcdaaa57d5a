"""A job's egs: its share of a split, as minibatches with their samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.batches.batching import like_length_minibatches, packed_minibatches
from rnnlm.batches.pieces import Minibatch, cut_pieces
from rnnlm.batches.sampler import Sampler, Samples, distinct
from rnnlm.options.training import TrainOptions
from rnnlm.text.splits import read_split
from rnnlm.workdir.inputs import load_sampling_lm, load_vocabulary
from rnnlm.workdir.layout import WorkDir

_KALDI_ROWS = 128


@dataclass(frozen=True)
class Shard:
    """A stretch of the endless series of shuffled passes over one split, measured in passes."""

    split: int
    start: float
    end: float


@dataclass(frozen=True)
class Eg:
    minibatch: Minibatch
    samples: Samples | None  # None: every word is scored


class EgStream:
    """The same egs for the same files, options and reading. No two jobs of a run have the same reading."""

    def __init__(self, work: WorkDir, options: TrainOptions, reading: Shard) -> None:
        vocabulary = load_vocabulary(work)
        lm = load_sampling_lm(work) if options.num_samples else None
        self._options = options
        self._special = vocabulary.special
        self._split = read_split(work.splits.split(reading.split), vocabulary)
        self._sampler = Sampler(lm, vocabulary.special) if lm else None
        self._passes = [self._pass(reading, number) for number in range(int(reading.start), math.ceil(reading.end))]
        self.seed = options.seed, reading.split, round(reading.start * 2**20)
        self.num_words = sum(int(self._split.lengths[sentences].sum()) for sentences in self._passes)

    def _pass(self, reading: Shard, number: int) -> Ints:
        # The order depends on the pass alone, so that the jobs that share a pass read each sentence once.
        order = np.random.default_rng([self._options.seed, reading.split, number, 0]).permutation(len(self._split))
        first = min(int(max(0, reading.start - number) * len(order)), len(order) - 1)
        return order[first : max(first + 1, int((reading.end - number) * len(order)))]

    def __iter__(self) -> Iterator[Eg]:
        rng = np.random.default_rng([*self.seed, 1])
        for minibatch in self._minibatches(rng):
            yield Eg(minibatch, self._samples(minibatch, rng))

    def _minibatches(self, rng: np.random.Generator) -> Iterator[Minibatch]:
        split, options = self._split, self._options
        if options.is_kaldi_method:
            rows = max(1, options.minibatch_size // options.chunk_length) if options.minibatch_size else _KALDI_ROWS
            pieces = cut_pieces(split, np.concatenate(self._passes), options.chunk_length, rng)
            yield from packed_minibatches(split, pieces, (options.chunk_length, rows), self._special)
            return
        for sentences in self._passes:
            pieces = cut_pieces(split, sentences, options.chunk_length, rng)
            yield from like_length_minibatches(split, pieces, options.minibatch_size, self._special, rng)

    def _samples(self, minibatch: Minibatch, rng: np.random.Generator) -> Samples | None:
        if self._sampler is None:
            return None
        positions, rows = minibatch.inputs.shape
        size = self._options.num_samples
        if self._options.is_kaldi_method:
            positions = self._options.sample_group_size
            # Kaldi's count includes the targets, and it aborts if they leave no room.
            size += positions * rows if size <= positions * rows else 0
        else:
            size += len(distinct(minibatch.targets))
        return self._sampler.sample(minibatch, positions, size, rng) if size < self._sampler.num_words else None
