import numpy as np
import pytest

from rnnlm.batches.unigram_sampler import UnigramSampler


@pytest.mark.parametrize("size", [3, 20, 24])
def test_every_word_counts_once_on_average_and_the_frequent_ones_always(size):
    rng = np.random.default_rng(0)
    unigram = np.append(0, rng.permutation(1 / np.arange(1, 51)))
    sampler, total = UnigramSampler(unigram / unigram.sum(), size), np.zeros(51)
    for _ in range(4000):
        samples = sampler.sample(rng)
        (words,), (inverse_probs,) = samples.words, samples.inverse_probs
        assert len(words) == 2 * size and (np.diff(words) > 0).all()
        total[words] += inverse_probs
    assert total[0] == 0 and (total[np.argsort(-unigram)[:size]] == 4000).all()
    assert total[1:] / 4000 == pytest.approx(1, abs=0.3)
    assert total.sum() / 4000 == pytest.approx(50, rel=0.01)
