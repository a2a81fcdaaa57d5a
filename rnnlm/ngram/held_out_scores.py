"""The scores that `kneser_ney`'s model would give one text, in a small part of the time that building it takes.

Each n-gram is one integer, whose digits in base V are its ids, so a plain sort counts them. That limits the order.
"""

import numpy as np

from rnnlm.arrays import Floats, Ints
from rnnlm.formats.symbols import Vocabulary
from rnnlm.ngram.kneser_ney import discounts_of
from rnnlm.text.splits import Split

_MAX_ORDER = 8


def highest_order(vocabulary_size: int) -> int:
    """The highest whose n-grams fit 63 bits: 3 up to two million words, 4 up to 55,000, and 6 for 1,000 units."""
    return max(order for order in range(1, _MAX_ORDER + 1) if vocabulary_size**order < 2**63)


def _longest_ngrams(text: Split, vocabulary: Vocabulary, order: int) -> Ints:
    """The one that ends at each target. Near a sentence's start it has fewer digits, since no word has the id 0."""
    base = len(vocabulary)
    ngrams = text.targets.astype(np.int64)
    for _ in range(order - 1):
        contexts = np.roll(ngrams, 1)
        contexts[text.offsets[:-1]] = vocabulary.special.bos
        ngrams = contexts * base + text.targets
    return ngrams


def _running_totals(values: Ints | Floats) -> Floats:
    """[N] -> [N + 1], so that the sum of any range is a difference."""
    totals = np.zeros(len(values) + 1)
    np.cumsum(values, out=totals[1:])
    return totals


def _one_order(ngrams: Ints, counts: Ints, wanted: Ints, base: int) -> tuple[Floats, Floats]:
    """For each wanted n-gram, its discounted probability, and the weight that its context gives to the order below."""
    if not len(ngrams):
        return np.zeros(len(wanted)), np.ones(len(wanted))
    discounts = discounts_of(counts)
    kept = counts - discounts[np.minimum(counts, len(discounts) - 1)]
    running_counts, running_kept = _running_totals(counts), _running_totals(kept)

    context = wanted - wanted % base  # The n-grams of a context lie together, from here on.
    first, end = np.searchsorted(ngrams, context), np.searchsorted(ngrams, context + base)
    totals = np.maximum(1, running_counts[end] - running_counts[first])
    at = np.minimum(np.searchsorted(ngrams, wanted), len(ngrams) - 1)
    own = np.where(ngrams[at] == wanted, kept[at], 0)
    return own / totals, 1 - (running_kept[end] - running_kept[first]) / totals


def held_out_scores(training: Split, dev: Split, vocabulary: Vocabulary) -> Floats:
    """The natural-log probability of each of `dev.targets`, at the highest order. Weights are not used."""
    base, highest = len(vocabulary), highest_order(len(vocabulary))
    unused, of_dev = _longest_ngrams(training, vocabulary, highest), _longest_ngrams(dev, vocabulary, highest)
    probs, weights = np.zeros(len(of_dev)), np.ones(len(of_dev))
    ngrams = np.zeros(0, np.int64)
    for order in range(highest, 0, -1):
        # An n-gram counts once for each different word before it, or, where none is looked at, each time it occurs.
        is_of_order = unused >= base ** (order - 1)
        ngrams, counts = np.unique(np.concatenate([ngrams % base**order, unused[is_of_order]]), return_counts=True)
        unused = unused[~is_of_order]
        wanted, of_each_target = np.unique(of_dev % base**order, return_inverse=True)
        own, backoff_weights = _one_order(ngrams, counts, wanted, base)
        probs += weights * own[of_each_target]
        weights *= backoff_weights[of_each_target]
    return np.log(probs + weights / (base - 1))
