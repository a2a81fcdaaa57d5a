import numpy as np
import pytest

from rnnlm.formats.symbols import Vocabulary
from rnnlm.ngram.held_out_scores import held_out_scores, highest_order
from rnnlm.ngram.kneser_ney import kneser_ney
from rnnlm.text.splits import Split


@pytest.mark.parametrize(("size", "longest", "order"), [(12, 15, 8), (3000, 15, 5), (55_108, 9, 4), (55_109, 9, 3)])
def test_they_are_the_scores_of_the_whole_model(size, longest, order):
    vocabulary = Vocabulary(["<eps>", "<s>", "</s>", "<brk>", *(f"w{index}" for index in range(4, size))])
    rng = np.random.default_rng(size)

    def sentences(count):
        """The frequent words have the highest ids, which would be the first to overflow."""
        return [(size - np.minimum(rng.zipf(1.6, rng.integers(longest)), size - 4)).tolist() for _ in range(count)]

    training, dev = sentences(1000), sentences(100)
    model = kneser_ney(vocabulary.words, np.array([index for ids in training for index in (1, *ids, 2)]), order)
    expected = model.score_sentences([[vocabulary.words[index] for index in ids] for ids in dev])
    assert highest_order(size) == order
    scores = held_out_scores(Split.of(training, 2), Split.of(dev, 2), vocabulary)
    np.testing.assert_allclose(scores, expected, atol=1e-3)


def test_with_sentences_shorter_than_the_order_the_probabilities_still_add_up():
    vocabulary = Vocabulary(["<eps>", "<s>", "</s>", "<brk>", "a", "b"])
    dev = Split.of([[4, index] for index in range(1, 6)], 2)
    scores = held_out_scores(Split.of([[4], [4, 5]], 2), dev, vocabulary)
    assert np.exp(scores[1::3]).sum() == pytest.approx(1)
