from dataclasses import replace

from rnnlm.options.presets import PRESETS


def test_a_gpu_gets_few_iterations_and_more_for_a_large_text():
    def iterations(num_words):
        return int(replace(PRESETS["base"], for_gpu=True).settings(num_words, 10_000)["max_iterations"])

    assert [iterations(size) for size in (50_000, 10**6, 10**9)] == [4, 4, 40]


def test_only_a_large_text_gets_larger_minibatches_for_a_gpu():
    def size(num_words, for_gpu):
        return int(replace(PRESETS["quick"], for_gpu=for_gpu).settings(num_words, 10_000)["minibatch_size"])

    assert size(500_000, True) == size(500_000, False)
    assert (size(100_000_000, True), size(100_000_000, False)) == (18_000, 5400)


def test_samples_grow_with_the_words_that_a_text_really_has():
    def samples(num_words, vocab_size):
        return int(PRESETS["quick"].settings(num_words, vocab_size)["num_samples"])

    assert [samples(10**8, size) for size in (1000, 10_000, 60_000, 10**6)] == [256, 512, 1024, 1536]
    assert samples(100_000, 200_000) == 512
