import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from rnnlm.model.final_model import load_final_model
from rnnlm.scoring.network import backend, torch_backend
from rnnlm.scoring.network.numpy_backend import NumpyBackend
from rnnlm.scoring.network.scorer import Scorer
from rnnlm.scoring.network.stepper import NetworkStepper
from rnnlm.scoring.network.torch_backend import TorchBackend
from rnnlm.text.splits import Split

SENTENCES = [[5, 6, 7, 8], [5, 6, 9], [5, 6, 7, 8], [], [6, 6, 7]]


def scorer_of(directory, device=None):
    model, tokenizer = load_final_model(directory)
    vectors = model.word_vectors().copy()
    vectors[100:110] *= -0.2  # so that some scores are over 0
    scorer = Scorer(replace(model, table=vectors, features=None), tokenizer.vocabulary.special)
    if device in ("cpu", "cuda"):
        scorer.backend = TorchBackend(model.nnet, vectors, torch.device(device))
    return scorer


def outputs_word_by_word(scorer):
    stepper, outputs = NetworkStepper(scorer, normalize=False), []
    for ids in SENTENCES:
        states = stepper.start()
        for index in (*ids, 2):
            outputs.append(states.arrays[0][0])
            states = stepper.advance(states, np.array([index]))
    return np.array(outputs)


@pytest.mark.parametrize("device", [None, "without kernels", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["tdnn_lstm", "lstm_words"])
def test_each_back_end_gives_what_plain_sums_over_numpys_outputs_give(golden, name, device, monkeypatch):
    if device == "without kernels":
        monkeypatch.setattr("rnnlm.kernels.library.load", lambda may_compile: False)
    monkeypatch.setattr(torch_backend, "_SCORES_AT_ONCE", 3000)
    on_numpy, scorer = scorer_of(golden / name / "exp"), scorer_of(golden / name / "exp", device)
    text, outputs = Split.of(SENTENCES, 2), outputs_word_by_word(on_numpy)
    every = outputs.astype(float) @ on_numpy.vectors[1:].T
    raw, log_normalizers = every[np.arange(len(every)), text.targets - 1], np.log(np.exp(every).sum(1))
    assert every.max() > 0

    scores = scorer.score(text, normalize=True, bounded=True, ranks=True)
    np.testing.assert_allclose(outputs_word_by_word(scorer), outputs, atol=1e-4)
    np.testing.assert_allclose(scores.raw, raw, atol=1e-4)
    np.testing.assert_allclose(scores.log_normalizers, log_normalizers, atol=1e-4)
    np.testing.assert_allclose(scores.bounded_normalizers, np.where(every > 0, 1 + every, np.exp(every)).sum(1), 1e-4)
    np.testing.assert_array_equal(scores.ranks, (every > raw[:, None] + 1e-4).sum(1))
    np.testing.assert_allclose(scorer.distributions(outputs)[:, 1:], every - log_normalizers[:, None], atol=1e-4)


def test_a_gpu_that_torch_cannot_use_leaves_the_work_to_numpy(golden, monkeypatch):
    monkeypatch.setattr(backend, "has_cuda_device", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model, tokenizer = load_final_model(golden / "lstm_words/exp")
    assert isinstance(Scorer(model, tokenizer.vocabulary.special, use_gpu=True).backend, NumpyBackend)


def test_several_threads_give_the_scores_of_one_and_leave_blas_as_it_was(golden, monkeypatch):
    monkeypatch.setattr("rnnlm.scoring.network.scorer._POSITIONS_AT_ONCE", 5)
    monkeypatch.setattr("rnnlm.cores._least_quota", lambda: 3)
    scorer, text, threads = scorer_of(golden / "tdnn_lstm/exp"), Split.of(SENTENCES * 20, 2), set()
    expected, raw_scores = scorer.score(text, normalize=True).normalized, scorer.raw_scores
    monkeypatch.setattr(scorer, "raw_scores", lambda *pair: threads.add(threading.get_ident()) or raw_scores(*pair))
    with threadpool_limits(3, "blas"):
        before = threadpool_info()
        np.testing.assert_array_equal(scorer.score(text, normalize=True).normalized, expected)
        assert threadpool_info() == before
    assert threads and threading.get_ident() not in threads


def test_a_model_on_a_gpu_can_be_brought_to_the_cpu(golden):
    on_torch, text = scorer_of(golden / "lstm_words/exp", "cpu"), Split.of(SENTENCES, 2)
    assert isinstance(on_torch.on_cpu().backend, NumpyBackend)
    np.testing.assert_allclose(on_torch.on_cpu().score(text, False).raw, on_torch.score(text, False).raw, atol=1e-4)
