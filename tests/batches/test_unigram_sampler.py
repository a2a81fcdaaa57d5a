from itertools import islice

import numpy as np
import pytest

from rnnlm.batches.unigram_sampler import UnigramSampler

UNIGRAM = np.append(0, np.random.default_rng(0).permutation(1 / np.arange(1, 51)))
UNIGRAM /= UNIGRAM.sum()


def mean_counts(size, num_sets, num_minibatches, seed):
    """How much each word counts, on average, in a set's estimate of a sum over all words."""
    total = np.zeros(51)
    for samples in islice(
        UnigramSampler(UNIGRAM, size).samples(num_sets, np.random.default_rng(seed)), num_minibatches
    ):
        assert samples.words.shape == (num_sets, 2 * size) and (np.diff(samples.words) > 0).all()
        np.add.at(total, samples.words, samples.inverse_probs)
    return total / (num_sets * num_minibatches)


@pytest.mark.parametrize("size", [3, 20, 24])
def test_in_any_one_draw_every_word_counts_once_on_average_and_the_frequent_ones_always(size):
    counts = np.mean([mean_counts(size, 1, 1, seed) for seed in range(4000)], 0)
    assert counts[0] == 0 and (counts[np.argsort(-UNIGRAM)[:size]] == 1).all()
    assert counts[1:] == pytest.approx(1, abs=0.3)
    assert counts.sum() == pytest.approx(50, rel=0.01)


@pytest.mark.parametrize("num_sets", [1, 4])
def test_a_short_run_draws_each_word_as_often_as_it_should(num_sets):
    # The rarest is due 9 times. Independent draws would be off by a third of that, and by more for some word.
    assert mean_counts(3, num_sets, 400 // num_sets, 0)[1:] == pytest.approx(1, abs=0.2)
