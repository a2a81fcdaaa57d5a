"""Estimating the sampling LM by Kaldi's rules: a heavily pruned trigram over a flattened unigram."""

from collections.abc import Iterable

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows, offsets_of
from rnnlm.formats.sampling_lm import SamplingLm, States
from rnnlm.formats.symbols import Vocabulary
from rnnlm.text.splits import Split, word_events

_BOS_FACTOR = 5.0
_BACKOFF_FACTOR = 2.0
_UNIGRAM_POWER = 0.8


def _discounted(histories: Ints, words: Ints, weights: Floats, vocab_size: int) -> tuple[Ints, Ints, Floats]:
    """Each distinct (history, word), sorted, and q = (its count - the largest weight in it) / the history's count."""
    keys = histories * vocab_size + words
    if len(weights) and weights.min() == weights.max():
        keys = np.sort(keys)  # several times quicker, and equal weights need no reordering
    else:
        order = np.argsort(keys, kind="stable")
        keys, weights = keys[order], weights[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    history, word = np.divmod(keys[starts], vocab_size)
    counts = np.add.reduceat(weights, starts, dtype=np.float64)
    return history, word, (counts - np.maximum.reduceat(weights, starts)) / np.bincount(history, counts)[history]


def _states(histories: Ints, state_of_entry: Ints, words: Ints, q: Floats) -> States:
    backoffs = np.maximum(1 - np.bincount(state_of_entry, q, len(histories)), 1e-10)
    offsets = offsets_of(np.bincount(state_of_entry, minlength=len(histories)))
    return States(histories, backoffs, SparseRows(offsets, words, q))


def estimate_sampling_lm(splits: Iterable[Split], vocabulary: Vocabulary, unigram_factor: float) -> SamplingLm:
    size, bos = len(vocabulary), vocabulary.special.bos
    older, previous, words, weights = word_events(splits, bos)

    _, seen, q = _discounted(0 * words, words, weights, size)
    unigram = np.full(size, (1 - q.sum()) / (size - 2))
    unigram[seen] += q
    unigram[[0, bos]] = 0

    history2, word2, q2 = _discounted(previous, words, weights, size)
    kept = q2 > unigram[word2] * np.where(history2 == bos, _BOS_FACTOR, unigram_factor)
    history2, word2, q2 = history2[kept], word2[kept], q2[kept]

    has_two = older > 0
    pairs, pair_of_event = np.unique((older * size + previous)[has_two], return_inverse=True)
    pair, word3, q3 = _discounted(pair_of_event, words[has_two], weights[has_two], size)
    newest = pairs[pair] % size
    bigram_keys, wanted = np.append(history2 * size + word2, size * size), newest * size + word3
    found = np.searchsorted(bigram_keys, wanted)
    shorter = np.append(q2, 0)[found] * (bigram_keys[found] == wanted)
    shorter += (1 - np.bincount(history2, q2, size))[newest] * unigram[word3]
    kept = (q3 > unigram_factor * unigram[word3]) & (q3 > _BACKOFF_FACTOR * shorter)

    kept_pairs, state3 = np.unique(pairs[pair[kept]], return_inverse=True)
    histories2 = np.union1d(history2, newest[kept])
    flattened = unigram**_UNIGRAM_POWER
    return SamplingLm(
        flattened / flattened.sum(),
        [
            _states(histories2[:, None], np.searchsorted(histories2, history2), word2, q2),
            _states(np.stack(np.divmod(kept_pairs, size), 1), state3, word3[kept], q3[kept]),
        ],
    )
