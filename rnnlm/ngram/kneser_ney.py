"""Interpolated, modified Kneser-Ney smoothing (Chen and Goodman, 1998), with the same results as KenLM's lmplz."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rnnlm.arrays import Floats, Ints, keys_of
from rnnlm.formats.arpa import Ngrams
from rnnlm.formats.symbols import BOS
from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.normalizing import fit_backoffs, lower_probabilities

_POSITIONS_AT_ONCE = 3_000_000
_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # for a text too small or too repetitive to estimate them from
_HIGHEST_COUNT = 3  # that has a discount of its own


@dataclass(frozen=True)
class _Counts:
    """N n-grams of one order."""

    ids: Ints  # [N, order]
    occurrences: Ints
    adjusted: Ints  # how many different words precede it, or its occurrences if none can
    context_totals: Ints  # the sum of `adjusted` over its context
    context_types: Ints  # [N, 3] how many n-grams of its context have an adjusted count of 1, of 2, and of more

    @classmethod
    def of(cls, ids: Ints, occurrences: Ints, adjusted: Ints, contexts: Ints) -> "_Counts":
        capped = np.minimum(adjusted, _HIGHEST_COUNT)
        types = np.column_stack([np.bincount(contexts, capped == count) for count in range(1, _HIGHEST_COUNT + 1)])
        totals = np.bincount(contexts, adjusted).astype(np.int64)
        return cls(ids, occurrences, adjusted, totals[contexts], types.astype(np.int32)[contexts])

    def columns(self) -> tuple[Ints, ...]:
        return self.ids, self.occurrences, self.adjusted, self.context_totals, self.context_types

    def at_least(self, occurrences: int) -> "_Counts":
        is_kept = self.occurrences >= occurrences
        return _Counts(*(column[is_kept] for column in self.columns()))

    @staticmethod
    def joined(parts: Sequence["_Counts"]) -> "_Counts":
        return _Counts(*map(np.concatenate, zip(*(part.columns() for part in parts))))


def _shards(text: Ints, num_words: int, bos: int) -> Iterator[Ints]:
    """The positions of the predicted words, in groups by the word before. So no context is in two groups."""
    num_shards = math.ceil(len(text) / _POSITIONS_AT_ONCE)
    shard_of_word = np.arange(num_words) % num_shards
    for shard in range(num_shards):
        is_in_shard, positions = shard_of_word == shard, []
        for start in range(0, len(text), _POSITIONS_AT_ONCE):
            piece = text[start : start + _POSITIONS_AT_ONCE + 1]
            positions.append(start + 1 + np.flatnonzero(is_in_shard[piece[:-1]] & (piece[1:] != bos)))
        yield np.concatenate(positions)


def _count(text: Ints, positions: Ints, highest_order: int, bos: int) -> list[_Counts]:
    """The n-grams of orders 2 and up that end at the positions. Each order extends the one below to the left."""
    suffixes = text[positions]  # for each position, the number of its n-gram of the order below
    shorter_contexts = np.zeros(text.max() + 1, np.int64)  # for each such n-gram, the number of its context
    ids, occurrences, contexts, words_before = [], [], [], []
    for order in range(2, highest_order + 1):
        oldest = text[positions - order + 1]
        keys, numbers, counts = np.unique(keys_of(suffixes, oldest), return_inverse=True, return_counts=True)
        examples = np.zeros(len(keys), np.int64)
        examples[numbers] = np.arange(len(positions))
        words_before.append(np.bincount(suffixes[examples], minlength=len(shorter_contexts)))
        context_keys = keys_of(shorter_contexts[suffixes[examples]], oldest[examples])
        shorter_contexts = np.unique(context_keys, return_inverse=True)[1]
        ids.append(text[positions[examples, None] + np.arange(1 - order, 1)])
        occurrences.append(counts)
        contexts.append(shorter_contexts)
        positions, suffixes = positions[oldest != bos], numbers[oldest != bos]
    adjusted = [np.where(before > 0, before, counts) for before, counts in zip(words_before[1:], occurrences)]
    return list(map(_Counts.of, ids, occurrences, [*adjusted, occurrences[-1]], contexts))


def _counts_of_counts(adjusted: Ints) -> Ints:
    return np.bincount(np.minimum(adjusted, _HIGHEST_COUNT + 2), minlength=_HIGHEST_COUNT + 3)


def _discounts(counts_of_counts: Ints) -> Floats:
    """For the adjusted counts 0, 1, 2, and 3 or more."""
    n = counts_of_counts
    if n[1:4].all():
        y = n[1] / (n[1] + 2 * n[2])
        discounts = np.array([0, *(count - (count + 1) * y * n[count + 1] / n[count] for count in (1, 2, 3))])
        if (discounts[1:] > 0).all():
            return discounts
    return np.array(_FALLBACK_DISCOUNTS)


def discounts_of(adjusted: Ints) -> Floats:
    """From the adjusted counts of all the n-grams of one order."""
    return _discounts(_counts_of_counts(adjusted))


def _least_occurrences(orders: list[list[_Counts]], max_ngrams: int) -> int:
    """The lowest cut-off that leaves no more n-grams than that."""
    occurrences = np.concatenate([part.occurrences for parts in orders for part in parts])
    if len(occurrences) <= max_ngrams:
        return 1
    return int(np.partition(occurrences, -max_ngrams - 1)[-max_ngrams - 1]) + 1


def _smoothed(words: list[str], orders: list[_Counts], discounts: list[Floats]) -> NgramModel:
    unset = [np.zeros(len(counts.ids), np.float32) for counts in orders]
    model = NgramModel.from_ngrams(words, [Ngrams(counts.ids, zeros, zeros) for counts, zeros in zip(orders, unset)])
    for order, (counts, discount) in enumerate(zip(orders, discounts), 1):
        nodes, of_order = model.nodes_of(counts.ids), model.nodes_of_order(order)
        if order == 1:
            lower = np.full(len(words), 1 / (len(words) - 1))  # uniform over all but <s>
        else:
            lower = lower_probabilities(model, of_order)[nodes - of_order.start]
        kept = counts.adjusted - discount[np.minimum(counts.adjusted, _HIGHEST_COUNT)]
        probs = (kept + counts.context_types @ discount[1:] * lower) / counts.context_totals
        is_predicted = counts.ids[:, -1] != model.bos
        model.log_probs[nodes[is_predicted]] = np.log(probs[is_predicted])
        if order > 1:
            fit_backoffs(model, order)
    return model


def kneser_ney(words: list[str], text: Ints, order: int, max_ngrams: int | None = None) -> NgramModel:
    """`text` is the ids of sentences, each with its `<s>` and `</s>`, and `order` is at least 2.

    `max_ngrams` bounds the memory: past it the rarest n-grams are left out, and the others keep their probabilities.
    """
    bos, cut_off = words.index(BOS), 1
    words_before = np.zeros(len(words), np.int64)
    counts_of_counts = [_counts_of_counts(np.zeros(0, np.int64)) for _ in range(2, order + 1)]
    orders: list[list[_Counts]] = [[] for _ in counts_of_counts]
    for positions in _shards(text, len(words), bos):
        of_shard = _count(text, positions, order, bos)
        words_before += np.bincount(of_shard[0].ids[:, 1], minlength=len(words))
        for parts, totals, counts in zip(orders, counts_of_counts, of_shard):
            totals += _counts_of_counts(counts.adjusted)
            parts.append(counts)
        if max_ngrams is not None:
            cut_off = max(cut_off, _least_occurrences(orders, max_ngrams))
            orders = [[part.at_least(cut_off) for part in parts] for parts in orders]
    unigrams = _Counts.of(np.arange(len(words))[:, None], words_before, words_before, np.zeros(len(words), np.int64))
    discounts = list(map(_discounts, [_counts_of_counts(words_before), *counts_of_counts]))
    return _smoothed(words, [unigrams, *map(_Counts.joined, orders)], discounts)
