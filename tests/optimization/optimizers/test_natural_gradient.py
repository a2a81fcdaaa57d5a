import csv
from dataclasses import astuple

import numpy as np
import pytest
import torch
from support import DATA, kaldi_egs

from rnnlm.formats.kaldi.job_log import read_overall
from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.formats.kaldi.nnet3 import read_nnet
from rnnlm.formats.kaldi.sparse_rows import read_sparse_rows
from rnnlm.model.embedding import Embedding
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers.natural_gradient import KaldiMethod
from rnnlm.optimization.optimizers.precision import Precision
from rnnlm.optimization.optimizers.preconditioner import Preconditioner
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.options.training import TrainOptions

CPU = torch.device("cpu")
UPDATE = DATA / "update"
CASES = {row["case"]: row for row in csv.DictReader((UPDATE / "cases.tsv").read_text().splitlines(), delimiter="\t")}


def tensors(nnet, table):
    weights = {(name, key): one.fields[key] for name, one in nnet.components.items() for key in one.weight_fields}
    return weights | {"embedding": np.array(table)}


def train(case, egs, state, start=None):
    """One job, as `cases.tsv` describes it. Returns the model and the objective's sums."""
    num_jobs = round(1 / float(case["l2_factor"]))
    options = TrainOptions(
        half_precision=False,
        rnnlm_max_change=float(case["max_change"]),
        embedding_max_change=float(case["embedding_max_change"]),
        embedding_l2=float(case["embedding_l2"]) * num_jobs,
        embedding_lrate_factor=float(case["embedding_lr"]) / float(case["lr"]),
    )
    nnet, table = start or initial(case)
    features = read_sparse_rows(UPDATE / "word_feats.txt") if case["embedding"] == "feat" else None
    network, embedding = Network(nnet, CPU), Embedding(table, features, CPU)
    method = KaldiMethod(Learner(network, embedding, torch.Generator(), ProcessGroup()), options, state, num_jobs)
    sums = sum(method.step(batch, float(case["lr"])) for batch in map(BatchMaker(embedding), egs))
    method.finish()
    return (network.to_nnet(), embedding.table.numpy()), sums


def initial(case):
    return read_nnet(UPDATE / case["net"] / "0.raw"), read_matrix(UPDATE / f"{case['embedding']}_embedding.mat")


@pytest.mark.parametrize("steps", [1, 2, 16])
@pytest.mark.parametrize("name", "abcd")
def test_updates_match_kaldis(golden, name, steps):
    case = CASES[name]
    model, sums = train(
        case, kaldi_egs(golden / f"update/{case['egs']}.txt")[:steps], OptimizerState("natural-gradient")
    )
    start, ours = tensors(*initial(case)), tensors(*model)
    for key, kaldis in tensors(
        read_nnet(UPDATE / name / f"{steps}.raw"), read_matrix(UPDATE / name / f"{steps}.mat")
    ).items():
        # The peepholes' preconditioner sees only three rows. Over 16 steps, it turns rounding into up to 3%.
        tolerance = 0.05 if key[1] == "Params" and steps == 16 else 2e-3
        assert np.linalg.norm(ours[key] - kaldis) < tolerance * np.linalg.norm(kaldis - start[key]), key
    logged = read_overall(UPDATE / name / f"{steps}.objf")
    assert sums[:2].tolist() == pytest.approx([logged.numerator, logged.bounded_denominator], rel=2e-3)


def test_preconditioners_carry_over_from_job_to_job(golden):
    egs, state = kaldi_egs(golden / "update/egs.txt"), OptimizerState("natural-gradient")
    in_one_job, _ = train(CASES["a"], egs, OptimizerState("natural-gradient"))
    in_two_jobs, _ = train(CASES["a"], egs[8:], state, start=train(CASES["a"], egs[:8], state)[0])
    np.testing.assert_equal(tensors(*in_two_jobs), tensors(*in_one_job))


def plain_backstitch(parameters, phi, egs, rate, scale, interval, l2):
    """For one affine layer, with autograd and dense matrices. Each pass starts afresh from the current parameters."""
    single = Precision(None, torch.device("cpu"))
    for_inputs, for_outputs = (Preconditioner(4, 4, 4.0, 2000.0, single) for _ in range(2))
    for_embedding = Preconditioner(80, 4, 4.0, None, single)
    weights, table = parameters
    for number, eg in enumerate(egs, 1):
        inputs, targets, counts = (torch.tensor(part).flatten() for part in astuple(eg.minibatch))
        passes = [(-scale, 0), (1 + scale, l2 / (1 + scale))] if number % interval == 0 else [(1, l2)]
        for size, pass_l2 in passes:
            table = table.detach().requires_grad_()
            x = torch.cat([(phi @ table)[inputs], torch.ones(len(inputs), 1)], 1)
            y = x @ weights.T
            z = y @ (phi @ table).T
            denominator = counts @ (1 - torch.where(z < 0, z.exp(), 1 + z)[:, 1:].sum(1))
            limit = -10 / min(-10, denominator.item() / counts.sum())
            dy, d_table = torch.autograd.grad(counts @ z[range(len(z)), targets] + limit * denominator, [y, table])
            with torch.no_grad():
                step = rate * for_outputs.apply(dy, size < 0).T @ for_inputs.apply(x, size < 0)
                weights = weights + size * step * min(1, 0.5 / step.norm())
                step = 0.1 * rate * for_embedding.apply(d_table - 2 * pass_l2 * table, size < 0)
                table = table + size * step * min(1, 0.5 / step.norm())
    return weights, table


@pytest.mark.parametrize(("kind", "interval"), [("word", 1), ("feat", 1), ("word", 2)])
def test_backstitch_matches_a_plain_reference(golden, kind, interval):
    lines = ["input name=input dim=8", "output-layer name=output dim=8 include-log-softmax=false param-stddev=0.3"]
    nnet = build_network(enumerate(lines), "xconfig", np.random.default_rng(0))
    table, egs = read_matrix(UPDATE / f"{kind}_embedding.mat"), kaldi_egs(golden / "update/egs.txt")[:4]
    features, phi = None, torch.eye(60)
    if kind == "feat":
        features, phi = read_sparse_rows(UPDATE / "word_feats.txt"), torch.zeros(60, len(table))
        phi[features.row_of_entries(), features.columns] = torch.tensor(features.values)

    def parameters(nnet, table):
        fields = nnet.components["output.affine"].fields
        return torch.tensor(np.column_stack([fields["LinearParams"], fields["BiasParams"]])), torch.tensor(
            np.array(table)
        )

    start = parameters(nnet, table)
    options = TrainOptions(
        backstitch_training_scale=0.3, backstitch_training_interval=interval, embedding_l2=2.0, half_precision=False
    )
    network, embedding = Network(nnet, CPU), Embedding(table, features, CPU)
    learner = Learner(network, embedding, torch.Generator(), ProcessGroup())
    method = KaldiMethod(learner, options, OptimizerState("natural-gradient"), num_jobs=1)
    for batch in map(BatchMaker(embedding), egs):
        method.step(batch, 0.002)
    expected = plain_backstitch(start, phi, egs, 0.002, 0.3, interval, 2.0)
    for ours, plain, before in zip(parameters(network.to_nnet(), embedding.table.numpy()), expected, start):
        assert (ours - plain).norm() < 1e-3 * (plain - before).norm()
