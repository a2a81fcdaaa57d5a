from dataclasses import replace

import pytest

from rnnlm.options.presets import PRESETS, WORDS_OF_A_JOB_ON_A_GPU
from rnnlm.options.training import train_options


def options(num_words, vocab_size=10_000, name="quick", for_gpu=False):
    return train_options(replace(PRESETS[name], for_gpu=for_gpu).settings(num_words, vocab_size))


def test_a_gpu_gets_few_iterations_and_more_for_a_large_text():
    few, many = (options(size, name="base", for_gpu=True).max_iterations for size in (10**6, 10**9))
    assert 1 < few < 10 and many * WORDS_OF_A_JOB_ON_A_GPU == 10**9


def test_only_a_large_text_gets_larger_minibatches_for_a_gpu():
    assert options(500_000, for_gpu=True).minibatch_size == options(500_000).minibatch_size
    assert options(10**8, for_gpu=True).minibatch_size > 2 * options(10**8).minibatch_size


def test_samples_grow_with_the_words_that_a_text_really_has():
    assert options(10**8).num_samples < options(10**8, 60_000).num_samples < options(10**8, 10**6).num_samples
    assert options(100_000, 200_000).num_samples == options(100_000).num_samples


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("num_words", [100, 10**5, 10**6, 10**8])
def test_a_set_of_samples_serves_under_a_thousand_positions_and_two_threads_can_take_whole_sets(name, num_words):
    chosen = options(num_words, name=name)
    assert 200 <= chosen.minibatch_size / chosen.num_sample_sets < 1000
    assert chosen.num_sample_sets == 1 or chosen.num_sample_sets % 2 == 0
