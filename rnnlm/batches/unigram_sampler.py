"""Sampling sets of words, each of which serves many rows of a minibatch.

Over hundreds of positions, the words that an n-gram expects are nearly those of the unigram. So the chances can be
worked out once, and a draw is one search.

A rare word's vector is pushed away only when it is drawn. With independent draws, some words come often and others
hardly ever. So each comes at nearly even intervals, which lowers the perplexity of `tiny` by 3% at no cost.
"""

from collections.abc import Iterator

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.batches.sampler import Samples, scale_for

_GOLDEN_RATIO = (5**0.5 - 1) / 2  # Its multiples, modulo 1, spread more evenly than those of any other number.


class UnigramSampler:
    """The `size` most frequent words are always taken, and as many are drawn from the rest, which must be more."""

    def __init__(self, unigram: Floats, size: int) -> None:
        by_falling_prob = np.argsort(-unigram, kind="stable")
        self._size = size
        self._frequent, self._rest = by_falling_prob[:size], by_falling_prob[size : np.count_nonzero(unigram)]
        masses = unigram[self._rest]
        self._inclusion_probs = np.minimum(1, masses * scale_for(masses, 0.0, size))
        self._edges = np.cumsum(self._inclusion_probs)

    def samples(self, num_sets: int, rng: np.random.Generator) -> Iterator[Samples]:
        """For one minibatch after another, without end. The sets of each share as few words as they can."""
        starts = rng.random() + np.arange(num_sets) / num_sets
        while True:
            starts = (starts + _GOLDEN_RATIO / num_sets) % 1
            yield self._from(starts)

    def _from(self, starts: Floats) -> Samples:
        """Systematic sampling: the words' chances lie end to end, and a set takes a word at every step of 1."""
        drawn = np.searchsorted(self._edges[:-1], starts[:, None] + np.arange(self._size), "right")
        words = np.hstack([np.broadcast_to(self._frequent, drawn.shape), self._rest[drawn]])
        inverse_probs = np.hstack([np.ones(drawn.shape), 1 / self._inclusion_probs[drawn]]).astype(np.float32)
        order = np.argsort(words)
        return Samples(
            np.take_along_axis(words, order, 1), np.take_along_axis(inverse_probs, order, 1), are_by_rows=True
        )
