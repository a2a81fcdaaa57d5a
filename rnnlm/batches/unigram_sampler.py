"""Sampling one set of words for a whole minibatch.

Over a thousand positions, the words that an n-gram expects are nearly those of the unigram. So the chances can be
worked out once, and a draw is one search. On the Penn Treebank, `sampler.py` gives a perplexity that is lower by 1%,
but takes twelve times as long, which is a tenth of a step of `tiny`.
"""

import numpy as np

from rnnlm.arrays import Floats
from rnnlm.batches.sampler import Samples, scale_for


class UnigramSampler:
    """The `size` most frequent words are always taken, and as many are drawn from the rest, which must be more."""

    def __init__(self, unigram: Floats, size: int) -> None:
        by_falling_prob = np.argsort(-unigram, kind="stable")
        self._size = size
        self._frequent, self._rest = by_falling_prob[:size], by_falling_prob[size : np.count_nonzero(unigram)]
        masses = unigram[self._rest]
        self._inclusion_probs = np.minimum(1, masses * scale_for(masses, 0.0, size))
        self._edges = np.cumsum(self._inclusion_probs)

    def sample(self, rng: np.random.Generator) -> Samples:
        # Systematic sampling: the words' chances lie end to end, and a word is taken at every step of 1.
        drawn = np.searchsorted(self._edges[:-1], rng.random() + np.arange(self._size), "right")
        words = np.append(self._frequent, self._rest[drawn])
        inverse_probs = np.append(np.ones(self._size), 1 / self._inclusion_probs[drawn])
        order = np.argsort(words)
        return Samples(words[order][None], inverse_probs[order][None].astype(np.float32))
