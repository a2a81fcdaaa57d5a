import numpy as np
import pytest
import torch

from rnnlm.batches.layouts import Eg
from rnnlm.batches.pieces import Minibatch
from rnnlm.batches.sampler import Samples
from rnnlm.model.embedding import Embedding
from rnnlm.optimization import objective
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.softmax_loss import CompiledSoftmaxLoss, SoftmaxLoss


@pytest.mark.parametrize(
    ("score_type", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05), (torch.int16, 0.003)]
)
@pytest.mark.parametrize(("num_sets", "all_words"), [(0, False), (1, False), (3, False), (3, True)])
def test_the_hand_worked_gradient_is_autograds(num_sets, all_words, score_type, tolerance, monkeypatch, request):
    if score_type is torch.int16:
        request.getfixturevalue("kernels")
    monkeypatch.setattr(objective, "_SCORES_AT_ONCE", 1)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    table = torch.randn(60, 8) / 2
    table[:, 0] = -4
    outputs = torch.cat([torch.ones(128, 1), torch.randn(128, 7) / 2], 1)
    inputs, targets = rng.integers(1, 60, (2, 16, 8))
    minibatch = Minibatch(inputs, targets, rng.choice(np.float32([0, 0.5, 1]), (16, 8)))
    # Some targets are among these, and others lie below, between and above them.
    words = np.arange(10, 50, 2) + np.arange(num_sets)[:, None]
    samples = Samples(words, rng.uniform(1, 4, words.shape).astype(np.float32), are_by_rows=True)
    embedding = Embedding(table.numpy(), None, torch.device("cpu"))
    batch = BatchMaker(embedding, all_words)(Eg(minibatch, samples if num_sets else None))
    loss = CompiledSoftmaxLoss(0.7) if score_type is torch.int16 else SoftmaxLoss(0.7, score_type)
    ours = loss.gradients(outputs, embedding.vectors(batch.lookup), batch)

    factors = torch.zeros(128, 60)
    if num_sets:
        for row, number in enumerate([0] * 8 if num_sets == 1 else [0, 0, 1, 1, 1, 2, 2, 2]):
            factors[row::8, words[number]] = torch.tensor(samples.inverse_probs[number])
    else:
        factors[:, 1:] = 1
    factors[range(128), targets.ravel()] = 1
    scores = outputs.requires_grad_() @ table.requires_grad_().T
    log_z = (scores.exp() * factors).sum(1).log()
    (batch.weights @ (log_z + 0.7 * log_z**2 - scores[range(128), targets.ravel()])).backward()
    if num_sets > 1 and score_type is torch.bfloat16:
        tolerance = 0.08  # Rounding reaches 0.06 with these samples. The float32 case holds the formula to 1e-4.
    close = {"atol": tolerance, "rtol": tolerance}
    torch.testing.assert_close(ours.outputs, outputs.grad, **close)
    torch.testing.assert_close(ours.words, table.grad[batch.lookup.rows], **close)
    torch.testing.assert_close(ours.sums[2], -batch.weights @ log_z, **close)
