"""A training step by our kernels, against the same step by torch and autograd in float32."""

import copy
from itertools import islice

import numpy as np
import pytest
import torch

from rnnlm.batches.stream import EgStream, Shard
from rnnlm.model.nnet3.graph import Graph
from rnnlm.model.nnet3.stack import find_stack
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.model.storage import Model
from rnnlm.optimization import backpropagation, part_gradients
from rnnlm.optimization.batch import BatchMaker
from rnnlm.optimization.learner import Learner
from rnnlm.optimization.optimizers import row_adam
from rnnlm.optimization.optimizers.choice import METHODS
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.team import team_of
from rnnlm.options.presets import PRESETS
from rnnlm.options.training import train_options
from rnnlm.workdir.inputs import load_word_features
from rnnlm.workdir.layout import WorkDir

pytestmark = pytest.mark.usefixtures("kernels")
DIM = 37


def xconfig(*layers):
    return [f"input name=input dim={DIM}", *layers, f"affine-layer name=last dim={DIM}", "output name=output"]


STACKS = {
    "quick": PRESETS["quick"].with_dim(DIM).xconfig(),
    "base": PRESETS["base"].with_dim(DIM).xconfig(),
    "projected": xconfig("fast-lstmp-layer name=a cell-dim=12 recurrent-projection-dim=4 decay-time=5"),
    "clipped": xconfig("fast-lstmp-layer name=a cell-dim=12 clipping-threshold=0.02"),
    "zeroed": xconfig("fast-lstmp-layer name=a cell-dim=12 zeroing-threshold=1e-9 zeroing-interval=3"),
    "tdnn": xconfig(
        "relu-renorm-layer name=a dim=21 input=Append(0, IfDefined(-1), Const(0.5, 2))",
        "relu-layer name=b dim=9 input=Append(IfDefined(-2), 0, 0, IfDefined(-90))",
    ),
}
OTHERS = {
    "peepholes": xconfig("fast-lstm-layer name=a cell-dim=12"),
    "optional": xconfig("relu-layer name=a dim=8 input=IfDefined(-1)", "relu-layer name=b dim=8 input=a@-1"),
    "scaled": xconfig("relu-layer name=a dim=8 input=Scale(2, input)"),
}
DROPOUT = "dropout=0.1 word_dropout=0.1 recurrent_dropout=0.2"
DECAY = "weight_decay=0.5 embedding_decay=0.01 embedding_floor=1e-5 undecayed_columns=3"


def network(name):
    rng = np.random.default_rng(0)
    nnet = build_network(enumerate((STACKS | OTHERS)[name], 1), "xconfig", rng)
    for component in nnet.components.values():
        if "BiasParams" in component.fields:  # as after a few steps
            component.fields["BiasParams"] = rng.standard_normal(len(component.fields["BiasParams"]), np.float32) / 10
    return nnet


@pytest.mark.parametrize("name", STACKS | OTHERS)
def test_which_networks_are_stacks(name):
    assert (find_stack(Graph(network(name))) is not None) == (name in STACKS)


def steps(work, model, settings, threads):
    """The objective's sums, the change in each weight, and the optimiser's state."""
    options = train_options(dict(one.split("=") for one in f"minibatch_size=900 num_samples=50 {settings}".split()))
    with team_of(threads) as team:
        learner = Learner.of(copy.deepcopy(model), torch.device("cpu"), 0, ProcessGroup(), team)
        start, state = copy.deepcopy(learner.weights), OptimizerState(options.optimizer)
        method = METHODS[options.optimizer](learner, options, state, 1)
        batches = map(BatchMaker(learner.embedding), islice(EgStream(work, options, Shard(1, 0, 2), method.layout), 3))
        sums = torch.stack([method.step(batch, 0.002) for batch in batches])
        method.finish()
    return {"sums": sums} | {name: one.detach() - start[name] for name, one in learner.weights.items()} | state.averaged


@pytest.mark.parametrize(
    ("name", "has_features", "threads", "settings"),
    [
        ("quick", True, 1, "optimizer=muon grad_clip=0"),
        ("quick", False, 3, f"optimizer=muon num_sample_sets=4 grad_clip=0.01 {DECAY}"),
        ("quick", False, 1, f"optimizer=adamw num_samples=0 {DECAY}"),
        ("quick", True, 2, "optimizer=natural-gradient num_samples=200"),
        ("base", True, 3, f"optimizer=muon num_sample_sets=2 {DROPOUT} {DECAY}"),
        ("tdnn", True, 2, f"optimizer=muon {DROPOUT}"),
        ("tdnn", False, 2, "optimizer=natural-gradient num_samples=0"),
        ("projected", True, 2, "optimizer=natural-gradient num_samples=200"),
        ("clipped", True, 1, "optimizer=natural-gradient num_samples=200"),
        ("zeroed", True, 1, "optimizer=natural-gradient num_samples=200"),
        ("scaled", True, 2, "optimizer=natural-gradient num_samples=200"),
        ("peepholes", True, 2, f"optimizer=muon {DROPOUT}"),
        ("projected", True, 2, f"optimizer=muon {DROPOUT}"),
    ],
)
def test_steps_are_torchs(prepared_original, monkeypatch, name, has_features, threads, settings):
    monkeypatch.setattr(backpropagation, "_FEWEST_POSITIONS_FOR_A_THREAD", 20)
    monkeypatch.setattr(backpropagation, "_WORK_UNDER_THE_LOCK", 1)
    monkeypatch.setattr(part_gradients, "_OUTPUTS_OF_A_CHORE", 50)
    monkeypatch.setattr(row_adam, "_ROWS_OF_A_CHORE", 100)
    work = WorkDir(prepared_original)
    features = load_word_features(work)
    num_rows = features.columns.max() + 1 if has_features else len(features)
    table = np.random.default_rng(0).standard_normal((num_rows, DIM), np.float32) / 10
    model = Model(network(name), table, features if has_features else None)
    expected = steps(work, model, f"{settings} half_precision=false", threads=1)
    ours = steps(work, model, settings, threads)
    assert list(ours) == list(expected) and not torch.equal(ours["embedding"], expected["embedding"])
    errors = {key: float((ours[key] - value).norm() / (value.norm() + 1e-12)) for key, value in expected.items()}
    assert errors.pop("sums") < 0.001
    if "natural" in settings:  # In float32 too, a millionth on the embedding moves the peepholes' step by up to 8%.
        assert errors.pop("a.lstm_nonlin/Params", 0) < 0.3
    # Both methods enlarge the weakest directions of a gradient, and their rounding errors with them.
    assert max(errors.values()) < (0.03 if "natural" in settings else 0.01), errors
