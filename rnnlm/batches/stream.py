"""A job's egs: its shard of a split, as minibatches with their samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Ints
from rnnlm.batches.layouts import Eg, Layout
from rnnlm.batches.old_pool import with_fresh_old_text
from rnnlm.options.training import TrainOptions
from rnnlm.text.splits import read_split
from rnnlm.workdir.inputs import load_sampling_lm, load_vocabulary, read_cached
from rnnlm.workdir.layout import WorkDir

# The last number of a seed says what it is for, so that no two uses draw the same values.
_FOR_SHUFFLING, _FOR_MINIBATCHES, _FOR_DROPOUT = range(3)


@dataclass(frozen=True)
class Shard:
    """What one job reads. From 0.5 to 2 is the second half of one shuffled pass over the split, and all of the next."""

    split: int
    start: float
    end: float


class EgStream:
    """The same egs for the same files, options and shard. No two jobs of a run have the same shard."""

    def __init__(self, work: WorkDir, options: TrainOptions, shard: Shard, layout: type[Layout]) -> None:
        vocabulary = load_vocabulary(work)
        sampling_lm = load_sampling_lm(work, layout.samples_by_history) if options.num_samples else None
        self._layout = layout(options, vocabulary.special, sampling_lm)
        self._split = read_cached(read_split, work.splits.split(shard.split), vocabulary)
        self._seed = options.seed, shard.split, round(shard.start * 2**20)
        passes = {
            number: self._sentences_of_pass(shard, number, options.seed)
            for number in range(int(shard.start), math.ceil(shard.end))
        }
        if work.old_lines_per_split.exists():
            self._split, passes = with_fresh_old_text(work, vocabulary, shard.split, self._split, passes)
        self._passes = list(passes.values())
        self.num_words = sum(int(self._split.lengths[sentences].sum()) for sentences in self._passes)

    @property
    def dropout_seed(self) -> int:
        return int(np.random.default_rng([*self._seed, _FOR_DROPOUT]).integers(2**62))

    def _sentences_of_pass(self, shard: Shard, number: int, seed: int) -> Ints:
        """Those that fall within the shard, and at least one."""
        # The order depends on the pass alone, so that the jobs that share a pass read each sentence once.
        order = np.random.default_rng([seed, shard.split, number, _FOR_SHUFFLING]).permutation(len(self._split))
        first = min(int(max(0, shard.start - number) * len(order)), len(order) - 1)
        end = int((shard.end - number) * len(order))
        return order[first : max(first + 1, end)]

    def __iter__(self) -> Iterator[Eg]:
        rng = np.random.default_rng([*self._seed, _FOR_MINIBATCHES])
        return self._layout.egs(self._split, self._passes, rng)
