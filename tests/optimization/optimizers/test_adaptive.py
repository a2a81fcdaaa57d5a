import contextlib

import numpy as np
import pytest
import torch

from rnnlm.batches.stream import EgStream, Shard
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.storage import load_model
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.adaptive import AdaptiveMethod
from rnnlm.optimization.optimizers.muon import orthogonalized
from rnnlm.optimization.optimizers.precision import ScaledPrecision
from rnnlm.optimization.optimizers.row_adam import RowAdam
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.options.schedule import decayed_rate, warmup_factor
from rnnlm.options.training import train_options
from rnnlm.workdir.layout import WorkDir

CPU = torch.device("cpu")


def one_job(directory, steps, **settings):
    options = train_options({"minibatch_size": "40", "num_samples": "10"} | settings)
    model = load_model(WorkDir(directory), 0)
    network, embedding = Network(model.nnet, CPU), Embedding(model.table.copy(), model.features, CPU)
    learner = Learner(network, embedding, torch.Generator(), ProcessGroup())
    method = AdaptiveMethod(learner, options, OptimizerState(options.optimizer), num_jobs=1)
    for _, eg in zip(range(steps), EgStream(WorkDir(directory), options, Shard(1, 0, 1), method.layout)):
        yield model, eg, network, embedding, lambda eg=eg: method.step(BatchMaker(embedding)(eg), 0.01)


def test_a_step_touches_only_the_rows_of_its_words_and_samples(prepared):
    for model, eg, _, embedding, step in one_job(prepared, 3, optimizer="muon", weight_decay="0.1"):
        before = embedding.table.clone()
        step()
        in_use = model.features.take(np.union1d([eg.minibatch.inputs, eg.minibatch.targets], eg.samples.words)).columns
        changed = (embedding.table != before).any(1).nonzero()[:, 0]
        assert set(changed.tolist()) == set(in_use.tolist())
        assert len(changed) < len(before) / 3


@pytest.mark.parametrize(("key", "decay"), [("LinearParams", 0.3), ("BiasParams", 0)])
def test_adamw_on_the_network_is_torchs(prepared, key, decay):
    reference = optimizer = None
    settings = {"optimizer": "adamw", "weight_decay": "0.3", "adam_beta1": "0.8", "grad_clip": "0"}
    settings["half_precision"] = "false"
    for _, _, network, _, step in one_job(prepared, 4, **settings):
        weight = network.operations["lstm.gates"].weights[key]
        if reference is None:
            reference = weight.detach().clone()
            optimizer = torch.optim.AdamW([reference], 0.01, betas=(0.8, 0.99), eps=1e-10, weight_decay=decay)
            weight.register_hook(lambda gradient, reference=reference: setattr(reference, "grad", gradient / 40))
        step()
        optimizer.step()
        torch.testing.assert_close(weight.detach(), reference)


@pytest.mark.parametrize("shape", [(64, 16), (16, 64), (16, 16)])
def test_muon_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    values = left.T @ orthogonalized(1e-6 * left * torch.logspace(0, -1.3, 16) @ right) @ right.T
    torch.testing.assert_close(values, values.diagonal().diag(), atol=1e-3, rtol=0)
    assert values.diagonal().max() < 2 * values.diagonal().min()  # it was 20 times
    assert not orthogonalized(torch.zeros(shape)).any()


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("exponential", [16, 16, 8, 4, 1]),
        ("linear", [16, 16, 12.25, 8.5, 1]),
        ("cosine", [16, 16, 13.8033, 8.5, 1]),
        ("step", [16, 16, 8, 4, 1]),
    ],
)
def test_rates_worked_by_hand(schedule, expected):
    rates = {"initial_effective_lrate": "16", "final_effective_lrate": "1", "warmup_fraction": "0.1"}
    options = train_options(rates | {"lr_schedule": schedule, "hold_fraction": "0.2"})
    assert [decayed_rate(options, progress) for progress in (0, 0.2, 0.4, 0.6, 1)] == pytest.approx(expected, rel=1e-5)
    assert (decayed_rate(options, 0.45) == 8) == (schedule == "step")
    assert [warmup_factor(options, progress) for progress in (0.025, 0.5)] == [0.25, 1]


def test_a_step_keeps_to_its_device_and_never_waits_for_it(prepared, monkeypatch, half_type):
    # Tensors on this device have no values, so reading one, or mixing in a CPU's, is an error.
    device, model = torch.device("meta"), load_model(WorkDir(prepared), 0)
    half_type(torch.float16)
    monkeypatch.setattr(torch, "autocast", lambda *arguments: contextlib.nullcontext())
    dropouts = dict.fromkeys(("dropout", "word_dropout", "recurrent_dropout"), "0.1")
    options = train_options({"optimizer": "muon", "minibatch_size": "40", "num_samples": "10"} | dropouts)
    network, embedding = Network(model.nnet, device), Embedding(model.table, model.features, device)
    learner = Learner(network, embedding, torch.Generator(), ProcessGroup())
    method = AdaptiveMethod(learner, options, OptimizerState("muon"), num_jobs=1)
    eg = next(iter(EgStream(WorkDir(prepared), options, Shard(1, 0, 1), method.layout)))
    assert method.step(BatchMaker(embedding)(eg), 0.01).device == device


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_learns_as_single_does_and_survives_an_overflow(prepared, monkeypatch, half_type, dtype):
    def losses(half_precision):
        steps = one_job(prepared, 30, optimizer="muon", half_precision=half_precision)
        return torch.stack([step()[[0, 2]].sum() for *_, step in steps])

    single = losses("false")
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # it has no half LSTM on most CPUs
    half_type(dtype)
    half = losses("true")
    assert not torch.equal(half, single) and float(half.sum()) == pytest.approx(float(single.sum()), rel=0.01)

    state = OptimizerState("muon", first={"loss_scale": torch.tensor(8.0)})
    gradients = [torch.tensor([1.0, torch.inf]), torch.ones(2)]
    assert ScaledPrecision(dtype, CPU, state).drop_overflow(gradients, torch.tensor(torch.inf)) == 0
    assert not torch.cat(gradients).any() and state.first["loss_scale"] == 4


def test_the_embeddings_decay_reaches_rows_that_are_not_in_use_but_never_the_biases():
    options = train_options({"optimizer": "muon", "embedding_decay": "0.1", "embedding_floor": "0.25"})
    embedding = Embedding(np.ones((2, 3), np.float32), None, torch.device("cpu"))
    adam = RowAdam(embedding, options, OptimizerState("muon"), has_word_bias=True)
    for _ in range(3):
        adam.step(torch.tensor([0]), torch.zeros(1, 3), torch.tensor(0.5), torch.tensor(1.0))
    adam.finish()
    # With no gradient a step's size is the rate over the root of the floor, which is 1.
    assert embedding.table.tolist() == [pytest.approx([np.exp(-0.3), np.exp(-0.3), 1])] * 2
