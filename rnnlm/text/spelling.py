"""The probability of a spelling, by which words outside the vocabulary share the unknown word's probability.

It comes from a letter n-gram model of rare words, so a plausible name costs less than two words run together.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from rnnlm.formats.symbols import Vocabulary, is_ordinary

MAX_RARE_WORDS = 20_000
_ORDER = 4
_DISCOUNT = 0.8
_BOUNDARY = " "  # which no word has in it
_NGRAMS_REMEMBERED = 200_000
_UNSEEN_LETTERS = 100  # so many letters that the words lack are each as likely as one that they have, before counting


def rare_words(counts: Counter[str], vocabulary: Vocabulary) -> list[str]:
    """The words of a text that are most like those that it lacks: the ones outside the vocabulary, then the rarest."""
    words = sorted(filter(is_ordinary, counts))
    outside = [word for word in words if word not in vocabulary.ids]
    if len(outside) >= MAX_RARE_WORDS:
        return _evenly_spaced(outside, MAX_RARE_WORDS)
    inside = sorted((word for word in words if word in vocabulary.ids), key=counts.__getitem__)
    rarer_half = inside[: len(inside) // 2]
    return outside + _evenly_spaced(rarer_half, MAX_RARE_WORDS - len(outside))


def _evenly_spaced(words: Sequence[str], at_most: int) -> list[str]:
    count = min(len(words), at_most)
    return [words[index * len(words) // count] for index in range(count)]


def _letter_ngrams(word: str) -> list[str]:
    """One for each letter, and one for the word's end."""
    padded = _BOUNDARY * (_ORDER - 1) + word + _BOUNDARY
    return [padded[start : start + _ORDER] for start in range(len(word) + 1)]


def count_letters(words: Iterable[str]) -> dict[str, int]:
    """Their letter n-grams, in an order that tells nothing of the words. A long list is sampled."""
    sample = _evenly_spaced(list(filter(is_ordinary, words)), MAX_RARE_WORDS)
    return dict(sorted(Counter(ngram for word in sample for ngram in _letter_ngrams(word)).items()))


class SpellingModel:
    """An interpolated Kneser-Ney model of letters."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._counts: dict[str, int] = {}
        for _ in range(_ORDER):
            self._counts |= counts
            # A shorter n-gram counts once for each letter that it has followed.
            counts = Counter(ngram[1:] for ngram in counts)
        self._context_totals: Counter[str] = Counter()
        for ngram, count in self._counts.items():
            self._context_totals[ngram[:-1]] += count
        self._context_types = Counter(ngram[:-1] for ngram in self._counts)
        self._uniform = 1 / (self._context_types[""] + _UNSEEN_LETTERS)
        self._remembered: dict[str, float] = {}  # A decoder asks for the same letters again and again.

    def _probability(self, ngram: str) -> float:
        """Of the last letter, after the others."""
        probability = self._uniform
        for start in reversed(range(len(ngram))):
            context = ngram[start:-1]
            if context not in self._context_totals:
                break
            discounted = max(0.0, self._counts.get(ngram[start:], 0) - _DISCOUNT)
            set_aside = _DISCOUNT * self._context_types[context]
            probability = (discounted + set_aside * probability) / self._context_totals[context]
        return probability

    def log_prob(self, word: str) -> float:
        """The natural log of the probability that an unknown word is spelt so."""
        if len(self._remembered) > _NGRAMS_REMEMBERED:
            self._remembered = {}
        remembered, total = self._remembered, 0.0
        for ngram in _letter_ngrams(word):
            if ngram not in remembered:
                remembered[ngram] = math.log(self._probability(ngram))
            total += remembered[ngram]
        return total
