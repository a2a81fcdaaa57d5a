"""Estimating the sampling LM by Kaldi's rules: a heavily pruned trigram over a flattened unigram."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints, SparseRows, offsets_of
from rnnlm.formats.kaldi.sampling_lm import HistoryStates, SamplingLm
from rnnlm.formats.symbols import Vocabulary
from rnnlm.text.splits import Split, word_events

_BOS_FACTOR = 5.0
_BACKOFF_FACTOR = 2.0
_UNIGRAM_POWER = 0.8


@dataclass(frozen=True)
class _Entries:
    """N-grams, sorted by history and then by word, with their discounted probabilities."""

    histories: Ints
    words: Ints
    probs: Floats

    def where(self, is_kept: np.ndarray) -> "_Entries":
        return _Entries(self.histories[is_kept], self.words[is_kept], self.probs[is_kept])


def _discounted(histories: Ints, words: Ints, weights: Floats, vocab_size: int) -> _Entries:
    """An n-gram's probability is (its count - the largest weight in that) / its history's count."""
    keys = histories * vocab_size + words
    if len(weights) and weights.min() == weights.max():
        keys = np.sort(keys)  # several times quicker, and equal weights need no reordering
    else:
        order = np.argsort(keys, kind="stable")
        keys, weights = keys[order], weights[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    history, word = np.divmod(keys[starts], vocab_size)
    counts = np.add.reduceat(weights, starts, dtype=np.float64)
    discounts = np.maximum.reduceat(weights, starts)
    return _Entries(history, word, (counts - discounts) / np.bincount(history, counts)[history])


def _unigram(words: Ints, weights: Floats, vocab_size: int, bos: int) -> Floats:
    """What the discounts free is shared among all ids but 0 and `<s>`."""
    seen = _discounted(np.zeros_like(words), words, weights, vocab_size)
    unigram = np.full(vocab_size, (1 - seen.probs.sum()) / (vocab_size - 2))
    unigram[seen.words] += seen.probs
    unigram[[0, bos]] = 0
    return unigram


def _bigram_probs(bigrams: _Entries, unigram: Floats, previous: Ints, words: Ints) -> Floats:
    """P(word | previous) for each pair, with the back-off to the unigram."""
    size = len(unigram)
    # A last key that is larger than any other gives every search a place to land.
    keys, probs = np.append(bigrams.histories * size + bigrams.words, size * size), np.append(bigrams.probs, 0)
    wanted = previous * size + words
    places = np.searchsorted(keys, wanted)
    backoffs = 1 - np.bincount(bigrams.histories, bigrams.probs, size)
    return np.where(keys[places] == wanted, probs[places], 0) + backoffs[previous] * unigram[words]


def _states(histories: Ints, state_of_entry: Ints, entries: _Entries) -> HistoryStates:
    """`histories` is [states, words in a history]."""
    backoffs = np.maximum(1 - np.bincount(state_of_entry, entries.probs, len(histories)), 1e-10)
    offsets = offsets_of(np.bincount(state_of_entry, minlength=len(histories)))
    return HistoryStates(histories, backoffs, SparseRows(offsets, entries.words, entries.probs))


def estimate_sampling_lm(splits: Iterable[Split], vocabulary: Vocabulary, unigram_factor: float) -> SamplingLm:
    """An n-gram is kept only if it is several times likelier than the lower orders say."""
    size, bos = len(vocabulary), vocabulary.special.bos
    older, previous, words, weights = word_events(splits, bos)
    unigram = _unigram(words, weights, size, bos)

    bigrams = _discounted(previous, words, weights, size)
    factors = np.where(bigrams.histories == bos, _BOS_FACTOR, unigram_factor)
    bigrams = bigrams.where(bigrams.probs > unigram[bigrams.words] * factors)

    # A trigram's history is a position in `pairs`, each of which is older x size + previous.
    has_two = older > 0
    pairs, pair_of_event = np.unique((older * size + previous)[has_two], return_inverse=True)
    trigrams = _discounted(pair_of_event, words[has_two], weights[has_two], size)
    lower_order = _bigram_probs(bigrams, unigram, pairs[trigrams.histories] % size, trigrams.words)
    beats_unigram = trigrams.probs > unigram_factor * unigram[trigrams.words]
    trigrams = trigrams.where(beats_unigram & (trigrams.probs > _BACKOFF_FACTOR * lower_order))

    kept_pairs, state_of_trigram = np.unique(pairs[trigrams.histories], return_inverse=True)
    trigram_histories = np.stack(np.divmod(kept_pairs, size), 1)
    # A trigram's state needs a bigram state to back off to, even an empty one.
    bigram_histories = np.union1d(bigrams.histories, trigram_histories[:, 1])
    state_of_bigram = np.searchsorted(bigram_histories, bigrams.histories)
    flattened = unigram**_UNIGRAM_POWER
    return SamplingLm(
        flattened / flattened.sum(),
        [
            _states(bigram_histories[:, None], state_of_bigram, bigrams),
            _states(trigram_histories, state_of_trigram, trigrams),
        ],
    )
