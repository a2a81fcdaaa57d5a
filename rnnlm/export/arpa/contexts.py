"""The contexts of a text, and for each a sample of the places where it occurs, at which the network is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rnnlm.arrays import Ints, concatenated_ranges, keys_of, offsets_of
from rnnlm.export.arpa.model_text import BOS_ID

_PLACES_FOR_UNIGRAMS = 16_384
# The error of a mean falls with its number of places, and counts as often as the context occurs. So the best use of the
# network's time is a number in proportion to the square root of the occurrences.
_PLACES_AFTER_ONE_WORD, _PLACES_AFTER_MORE = 6.0, 2.0
_LEAST_OCCURRENCES = 2  # of a context of several words
_DISTINCTNESS = 0.5  # 0 would weigh all places alike, and 1 all longer contexts


@dataclass(frozen=True)
class Contexts:
    """C contexts of one length, those with the most places first. A place is the position of the following word."""

    ids: Ints  # [C, length]
    occurrences: Ints  # [C]
    num_places: Ints  # [C]
    places: Ints  # those of each context, one after another

    @cached_property
    def offsets(self) -> Ints:
        """[C + 1] into `places`."""
        return offsets_of(self.num_places)

    def batches(self, places_at_once: int) -> Iterator[slice]:
        """Runs of contexts that have equally many places."""
        first = 0
        while first < len(self.ids):
            size = self.num_places[first]
            following = self.num_places[first : first + max(1, places_at_once // size)]
            end = first + int(np.count_nonzero(following == size))
            yield slice(first, end)
            first = end

    def places_of(self, batch: slice) -> Ints:
        """[n, M] for a batch of n contexts."""
        return self.places[self.offsets[batch.start] : self.offsets[batch.stop]].reshape(batch.stop - batch.start, -1)


def _context_numbers(text: Ints, places: Ints, length: int) -> Ints:
    """Places that follow the same `length` words get the same number. All before a sentence counts as `<s>`."""
    numbers = np.zeros(len(places), np.int64)
    older = np.full(len(places), -1)
    for back in range(1, length + 1):
        older = np.where(older == BOS_ID, BOS_ID, text[places - back])
        numbers = np.unique(keys_of(numbers, older), return_inverse=True)[1]
    return numbers


def _num_places(occurrences: Ints, length: int) -> Ints:
    if length == 0:
        return np.minimum(occurrences, _PLACES_FOR_UNIGRAMS)
    factor = _PLACES_AFTER_ONE_WORD if length == 1 else _PLACES_AFTER_MORE
    return np.minimum(occurrences, factor * np.sqrt(occurrences)).astype(np.int64)


def contexts_of(text: Ints, length: int, is_longest: bool, rng: np.random.Generator) -> Contexts:
    positions = np.arange(len(text))
    words_before = positions - np.maximum.accumulate(np.where(text == BOS_ID, positions, 0))  # with `<s>`
    places = np.flatnonzero(words_before >= max(1, length))
    numbers = _context_numbers(text, places, length)
    occurrences = np.bincount(numbers)

    # The places with the lowest of these turns are a weighted sample without replacement.
    turns = rng.exponential(size=len(places))
    if not is_longest:
        # As in Kneser-Ney smoothing, a lower order is for rare longer contexts, so the frequent ones count for less.
        longer = _context_numbers(text, places, length + 1)
        turns *= np.bincount(longer)[longer] ** (_DISTINCTNESS if length else 1)
    places = places[np.lexsort((turns, numbers))]

    num_places = _num_places(occurrences, length)
    kept = np.flatnonzero(occurrences >= (_LEAST_OCCURRENCES if length > 1 else 1))
    kept = kept[np.argsort(-num_places[kept], kind="stable")]
    starts = offsets_of(occurrences)[kept]
    ids = text[places[starts, None] + np.arange(-length, 0)]
    return Contexts(ids, occurrences[kept], num_places[kept], places[concatenated_ranges(starts, num_places[kept])])
