"""Bisani and Ney's bootstrap over utterances, with the interval that Kaldi gives."""

import numpy as np

from rnnlm.arrays import Floats, Ints

Interval = tuple[float, float]
_SAMPLES = 10_000
_SAMPLES_AT_ONCE = 500
_DEVIATIONS_FOR_95_PERCENT = 1.96


def sampled_rates(errors: Ints, words: Ints) -> Floats:
    """Errors per 100 words, in random samples of the utterances. A sample that has no words is left out."""
    # Drawing how many there are of each kind of utterance takes the same time however large the set is.
    kinds, counts = np.unique(np.column_stack([errors, words]), axis=0, return_counts=True)
    random = np.random.default_rng(0)
    sums = [
        random.multinomial(len(words), counts / len(words), _SAMPLES_AT_ONCE) @ kinds
        for _ in range(_SAMPLES // _SAMPLES_AT_ONCE)
    ]
    sampled_errors, sampled_words = np.concatenate(sums).T
    has_words = sampled_words > 0
    return 100 * sampled_errors[has_words] / sampled_words[has_words]


def interval_of_rate(errors: Ints, words: Ints) -> Interval | None:
    """The 95% interval. One utterance has none."""
    if len(words) < 2:
        return None
    rates = sampled_rates(errors, words)
    margin = _DEVIATIONS_FOR_95_PERCENT * rates.std()
    return float(rates.mean() - margin), float(rates.mean() + margin)
