import numpy as np
import pytest
from support import kaldi_egs

from rnnlm.batches.pieces import Minibatch
from rnnlm.batches.sampler import Sampler
from rnnlm.batches.sampling_lm import estimate_sampling_lm
from rnnlm.formats.kaldi.sampling_lm import read_sampling_lm
from rnnlm.formats.symbols import SpecialIds, read_vocabulary
from rnnlm.text.splits import read_split


def by_history(lm):
    return {
        tuple(history): (backoff, dict(zip(states.entries.columns[start:end], states.entries.values[start:end])))
        for states in lm.states
        for history, backoff, start, end in zip(
            states.histories, states.backoffs, states.entries.offsets, states.entries.offsets[1:]
        )
    }


def test_the_sampling_lm_is_kaldis_but_for_the_first_words_that_kaldi_loses(golden):
    directory = golden / "tdnn_lstm/exp"
    vocabulary = read_vocabulary(directory / "config/words.txt")
    splits = [read_split(directory / f"text/{number}.txt", vocabulary) for number in (1, 2, 3)]
    ours, kaldis = estimate_sampling_lm(splits, vocabulary, 100.0), read_sampling_lm(directory / "sampling.lm")
    np.testing.assert_allclose(ours.unigram, kaldis.unigram, rtol=0.03)
    our_states, kaldi_states = by_history(ours), by_history(kaldis)
    assert len(our_states.keys() ^ kaldi_states.keys()) < 0.002 * len(kaldi_states)
    same = [
        our_states[history][1] == pytest.approx(entries, rel=0.02)
        for history, (_, entries) in kaldi_states.items()
        if history in our_states
    ]
    assert np.mean(same) > 0.99
    # Worked by hand: of all sentences, those that start with "and", less the discount of 1.
    first_words = np.concatenate([split.targets[split.offsets[:-1]] for split in splits])
    expected = (np.count_nonzero(first_words == vocabulary.ids["and"]) - 1) / len(first_words)
    assert our_states[(vocabulary.special.bos,)][1][vocabulary.ids["and"]] == pytest.approx(expected)


def test_inclusion_probabilities_are_kaldis(golden):
    sampler = Sampler(read_sampling_lm(golden / "update/sampling.lm"), SpecialIds(1, 2, 3))
    compared = 0
    for eg in kaldi_egs(golden / "update/egs_sampled.txt"):
        ours = sampler.sample(eg.minibatch, 2, 24, np.random.default_rng(0))
        for group in range(8):
            _, in_ours, in_kaldis = np.intersect1d(ours.words[group], eg.samples.words[group], return_indices=True)
            expected = eg.samples.inverse_probs[group, in_kaldis]
            np.testing.assert_allclose(ours.inverse_probs[group, in_ours], expected, rtol=1e-4)
            compared += np.count_nonzero(expected > 1)
    assert compared > 300


@pytest.mark.parametrize("size", [14, 40, 480])
def test_the_sampler_is_unbiased(golden, size):
    directory = golden / "tdnn_lstm/exp"
    vocabulary = read_vocabulary(directory / "config/words.txt")
    sampler = Sampler(read_sampling_lm(directory / "sampling.lm"), vocabulary.special)
    text = read_split(directory / "text/dev.txt", vocabulary)
    batch = Minibatch(text.inputs(vocabulary.special.bos)[:12, None], text.targets[:12, None], np.ones((12, 1), "f4"))
    rng, draws = np.random.default_rng(0), 3000
    counts, probs = np.zeros(500), np.zeros(500)
    for _ in range(draws):
        samples = sampler.sample(batch, 12, size, rng)
        assert (np.diff(samples.words[0]) > 0).all() and samples.words.shape == (1, size)
        counts[samples.words[0]] += 1
        probs[samples.words[0]] = 1 / samples.inverse_probs[0]
    assert counts[0] == 0 and (counts[batch.targets] == draws).all()
    # Each word turns up as often as the probability by which its term is divided...
    assert (np.abs(counts - draws * probs) <= 5 * np.sqrt(draws * probs * (1 - probs)) + 1).all()
    # ...so the estimate of a sum over the vocabulary is right on average: here, of 1 for each ordinary word.
    ordinary = np.delete(np.arange(500), vocabulary.never_predicted)
    assert (counts[ordinary] / np.maximum(probs[ordinary], 1e-9)).sum() / draws == pytest.approx(497, rel=0.04)
