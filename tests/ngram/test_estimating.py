"""Counting, look-up, mixing and pruning, against KenLM and against cases worked by hand."""

import math

import numpy as np
import pytest
from kenlm_scorer import KenLmScorer

from rnnlm.formats.arpa import LN_10, Ngrams
from rnnlm.ngram import kneser_ney as smoothing
from rnnlm.ngram.arpa_file import read_arpa, write_arpa
from rnnlm.ngram.best_path import raise_to_backoff
from rnnlm.ngram.mixing import best_weights, mix
from rnnlm.ngram.model import NgramModel
from rnnlm.ngram.normalizing import fit_backoffs
from rnnlm.ngram.pruning import prune
from rnnlm.ngram.usage import expected_usage
from rnnlm.ngram.vocabulary import restrict


@pytest.fixture(scope="module")
def verses(golden):
    return [line.split() for line in (golden / "lstm_words/text/mark.txt").read_text().splitlines()]


@pytest.fixture(scope="module")
def of_lmplz(golden):
    return read_arpa(golden / "lmplz/mark.arpa")


def counted(verses, words, order, max_ngrams=None):
    ids = {word: index for index, word in enumerate(words)}
    text = np.array([ids[word] for verse in verses for word in ("<s>", *verse, "</s>")])
    return smoothing.kneser_ney(words, text, order, max_ngrams)


def by_hand(**probabilities):
    """From n-grams such as `a_b=0.5`, in which S and E are the sentence marks. The back-off weights follow."""
    marks = {"S": "<s>", "E": "</s>"}
    listed = {tuple(marks.get(word, word) for word in name.split("_")): p for name, p in probabilities.items()}
    listed[("<s>",)] = 1
    words = [ngram[0] for ngram in listed if len(ngram) == 1]
    orders = []
    for order in range(1, max(map(len, listed)) + 1):
        ngrams = [ngram for ngram in listed if len(ngram) == order]
        ids = np.array([[words.index(word) for word in ngram] for ngram in ngrams]).reshape(-1, order).astype(int)
        orders.append(Ngrams(ids, np.log([listed[ngram] for ngram in ngrams]), np.zeros(len(ngrams))))
    model = NgramModel.from_ngrams(words, orders)
    for order in range(2, model.order + 1):
        fit_backoffs(model, order)
    return model


def probabilities(model, sentence):
    return np.exp(model.score_sentences([sentence.split()]))


def assert_normalised(model):
    contexts = np.arange(model.nodes_of_order(model.order).start)
    np.testing.assert_allclose(model.distributions(contexts).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("positions_at_once", [10**6, 500])
def test_kneser_ney_gives_every_number_that_lmplz_does(verses, of_lmplz, monkeypatch, positions_at_once):
    monkeypatch.setattr(smoothing, "_POSITIONS_AT_ONCE", positions_at_once)
    ours = counted(verses[:100], of_lmplz.words, 4)
    np.testing.assert_array_equal(ours.keys, of_lmplz.keys)
    np.testing.assert_allclose(ours.log_probs, of_lmplz.log_probs, atol=1e-4)
    np.testing.assert_allclose(ours.backoffs, of_lmplz.backoffs, atol=1e-4)


def test_a_bound_on_counting_drops_rare_ngrams_and_keeps_the_others_as_they_are(verses, of_lmplz):
    bounded = counted(verses[:100], of_lmplz.words, 4, max_ngrams=1000)
    assert 100 < sum(bounded.counts[1:]) <= 1000
    bigrams = bounded.ngrams(2)
    np.testing.assert_allclose(bigrams.log_probs, of_lmplz.log_probs[of_lmplz.nodes_of(bigrams.ids)], atol=1e-4)
    assert_normalised(bounded)


@pytest.mark.parametrize("size", [10_000, 1200])
def test_a_written_model_scores_in_kenlm_as_it_does_here(verses, of_lmplz, tmp_path, size):
    model, text = prune(of_lmplz, size), verses[90:130]
    with (tmp_path / "lm.arpa").open("wb") as file:
        write_arpa(file, model)
    peer = KenLmScorer(tmp_path / "lm.arpa", [word for verse in text for word in verse])
    expected = [LN_10 * score for verse in text for score in peer.sentence_scores(verse)]
    np.testing.assert_allclose(model.score_sentences(text), expected, atol=1e-4)
    one_by_one = []
    for verse in text:
        state = model.start
        for word in model.ids_of([*verse, "</s>"]).tolist():
            score, state = model.step_one(state, word)
            one_by_one.append(score)
    np.testing.assert_allclose(one_by_one, expected, atol=1e-4)


def test_a_mixture_has_the_mixed_probability_of_every_listed_ngram():
    first, second = by_hand(E=0.2, a=0.5, b=0.3, a_b=0.6), by_hand(E=0.5, a=0.25, c=0.25, a_c=0.7)
    mixed = mix([first, second], [0.75, 0.25])
    assert probabilities(mixed, "a b") == pytest.approx([0.75 * 0.5 + 0.25 * 0.25, 0.75 * 0.6, 0.275], abs=1e-6)
    assert probabilities(mixed, "a c")[1] == pytest.approx(0.25 * 0.7, abs=1e-6)
    assert_normalised(mixed)


def test_the_best_weights_follow_the_words_that_only_one_model_has():
    models = [by_hand(E=0.5, a=0.5), by_hand(E=0.5, b=0.5)]
    assert best_weights(models, [["a", "a", "nowhere"], ["a", "b"]]) == pytest.approx([0.75, 0.25], abs=1e-3)


def test_usage_is_the_stationary_distribution_of_the_models_own_text():
    # A sentence is one "a", and then another with probability 0.75: four on average, and the end.
    model = by_hand(E=0.5, a=0.5, S_a=1, a_a=0.75, a_E=0.25)
    assert expected_usage(model).visits[model.ids["a"] + 1] == pytest.approx(0.8, abs=0.01)


def test_pruning_drops_the_ngram_that_backing_off_nearly_gives():
    pruned = prune(by_hand(E=0.2, a=0.4, b=0.4, a_b=0.9, b_a=0.41), 5)
    assert [pruned.words[index] for index in pruned.ngrams(2).ids.ravel()] == ["a", "b"]
    assert probabilities(pruned, "a b")[1] == pytest.approx(0.9, abs=1e-3)
    assert_normalised(pruned)


def test_pruning_stays_closer_to_the_whole_model_than_a_cut_off_of_counts(verses, of_lmplz):
    def next_words(model):
        states = [model.nodes_of(model.ids_of(["<s>", *verse[:n]][-3:])[None]) for verse in verses for n in (0, 4, 8)]
        return np.delete(model.distributions(np.concatenate(states)), model.bos, axis=1)

    cut_off = counted(verses[:100], of_lmplz.words, 4, max_ngrams=1000)
    pruned, whole = prune(of_lmplz, len(cut_off)), next_words(of_lmplz)
    assert len(pruned) == len(cut_off)
    divergences = [(whole * np.log(whole / next_words(model))).sum() for model in (pruned, cut_off)]
    assert divergences[0] < divergences[1]
    assert_normalised(pruned)


@pytest.mark.parametrize("seed", range(5))
def test_contexts_that_list_every_word_still_sum_to_one_after_pruning_and_raising(seed):
    rng, words = np.random.default_rng(seed), ["<s>", "</s>", *"abcdefghij"]
    sentences = [rng.choice(words[2:], rng.integers(9), p=np.arange(1, 11) / 55) for _ in range(400)]
    model = counted(sentences, words, 3)
    model = prune(model, len(model) - 50)
    assert_normalised(model)
    raise_to_backoff(model)
    assert_normalised(model)


def test_added_suffixes_change_no_probability():
    model = by_hand(E=0.2, a=0.4, b=0.4, S_a=0.5, S_a_b=0.7, S_a_b_a=0.9)
    whole = model.with_suffixes()
    assert (model.counts, whole.counts) == ([4, 1, 1, 1], [4, 3, 2, 1])
    for sentence in ("a b a", "b a b a", "a b b"):
        np.testing.assert_allclose(probabilities(whole, sentence), probabilities(model, sentence), atol=1e-6)


def test_restricting_shares_out_what_the_dropped_words_had():
    model = restrict(by_hand(E=0.2, a=0.4, b=0.4, a_a=0.1, a_b=0.6), ["a"])
    assert model.words == ["</s>", "a", "<s>"]
    assert math.prod(probabilities(model, "a a")) == pytest.approx(2 / 3 * 0.25 * 0.75, abs=1e-6)
