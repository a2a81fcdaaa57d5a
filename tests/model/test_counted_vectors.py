import numpy as np
import pytest

from rnnlm.formats.symbols import SpecialIds
from rnnlm.model import counted_vectors as counting
from rnnlm.text.splits import Split

SPECIAL = SpecialIds(1, 2, 3)
THE, TO = 4, 5
NOUNS = np.arange(10, 30).reshape(2, 10)  # by topic
VERBS = NOUNS + 20


def vectors_of(sentences, vocab_size, dim):
    text = Split.of(sentences, SPECIAL.eos)
    unigram = np.bincount(text.targets, minlength=vocab_size) / len(text.targets)
    return counting.counted_vectors([text], unigram.tolist(), dim, SPECIAL, np.random.default_rng(0))


def paragraphs():
    """Each keeps to a topic, which a word's own line does not show."""
    rng = np.random.default_rng(0)
    return [
        line
        for topic in rng.integers(2, size=100)
        for _ in range(20)
        for line in ([THE, rng.choice(NOUNS[topic])], [TO, rng.choice(VERBS[topic])])
    ]


def test_words_start_out_alike_by_grammar_and_by_topic(monkeypatch):
    monkeypatch.setattr(counting, "_NUM_FUNCTION_WORDS", 4)
    vectors = vectors_of(paragraphs(), vocab_size=50, dim=4)
    likeness = vectors @ vectors[NOUNS[0, 0]] / (vectors[NOUNS[0, 0]] ** 2).sum()
    both, grammar, topic, neither = (likeness[words] for words in (NOUNS[0], NOUNS[1], VERBS[0], VERBS[1]))
    assert both.min() > max(grammar.max(), topic.max()) + 0.3
    assert min(grammar.min(), topic.min()) > neither.max() + 0.3


def test_absent_words_and_those_past_the_limit_get_zeros(monkeypatch):
    monkeypatch.setattr(counting, "_MAX_WORDS", 4)
    monkeypatch.setattr(counting, "_NUM_FUNCTION_WORDS", 2)
    vectors = vectors_of(paragraphs(), vocab_size=60, dim=6)
    assert np.flatnonzero(vectors.any(1)).tolist() == [SPECIAL.bos, SPECIAL.eos, THE, TO]


@pytest.mark.parametrize("sentences", [[[]], [[4]], [[4, 4, 4]] * 3])
def test_the_smallest_texts_give_vectors_of_the_usual_size(sentences):
    vectors = vectors_of(sentences, vocab_size=6, dim=20)
    assert vectors.shape == (6, 20) and np.isfinite(vectors).all()
    assert np.sqrt(np.mean(vectors[SPECIAL.bos] ** 2)) == pytest.approx(0.1, rel=0.01)


def test_the_principal_components_are_those_of_a_whole_decomposition():
    rng = np.random.default_rng(0)
    rows = (rng.standard_normal((500, 80)) * 0.95 ** np.arange(80)).astype(np.float32)
    variances, axes = counting._principal_components(rows, 10, rng)
    _, singular_values, expected = np.linalg.svd(rows, full_matrices=False)
    np.testing.assert_allclose(variances, singular_values[:10] ** 2, rtol=1e-3)
    np.testing.assert_allclose(np.abs(expected[:10] @ axes), np.eye(10), atol=0.01)
