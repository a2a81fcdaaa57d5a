from dataclasses import replace

import numpy as np
import pytest
import torch

from rnnlm.model.final_model import load_final_model
from rnnlm.scoring import backend, torch_backend
from rnnlm.scoring.network_stepper import NetworkStepper
from rnnlm.scoring.numpy_backend import NumpyBackend
from rnnlm.scoring.scorer import Scorer
from rnnlm.scoring.torch_backend import TorchBackend
from rnnlm.text.splits import Split

SENTENCES = [[5, 6, 7, 8], [5, 6, 9], [5, 6, 7, 8], [], [6, 6, 7]]


def scorer_of(directory, device=None):
    model, tokenizer = load_final_model(directory)
    vectors = model.word_vectors().copy()
    vectors[100:110] *= -0.2  # so that some scores are over 0
    scorer = Scorer(replace(model, table=vectors, features=None), tokenizer.vocabulary.special)
    if device:
        scorer.backend = TorchBackend(model.nnet, vectors, torch.device(device))
    return scorer


def outputs_word_by_word(scorer):
    stepper, outputs = NetworkStepper(scorer, normalize=False), []
    for ids in SENTENCES:
        states = stepper.start()
        for index in (*ids, 2):
            outputs.append(stepper.outputs(states)[0][0])
            states = stepper.advance(states, np.array([index]))
    return np.array(outputs)


@pytest.mark.parametrize("device", [None, "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", ["tdnn_lstm", "lstm_words"])
def test_each_back_end_gives_what_plain_sums_over_numpys_outputs_give(golden, name, device, monkeypatch):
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
    np.testing.assert_allclose(scores.ranks, (every > raw[:, None] + 1e-4).sum(1), atol=1)
    np.testing.assert_allclose(scorer.distributions(outputs)[:, 1:], every - log_normalizers[:, None], atol=1e-4)


def test_a_gpu_that_torch_cannot_use_leaves_the_work_to_numpy(golden, monkeypatch):
    monkeypatch.setattr(backend, "_has_cuda_device", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    model, tokenizer = load_final_model(golden / "lstm_words/exp")
    assert isinstance(Scorer(model, tokenizer.vocabulary.special, use_gpu=True).backend, NumpyBackend)
