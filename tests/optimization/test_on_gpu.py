"""What only a GPU can show. The CPU, and steps that are not captured, are the references."""

import json

import pytest
from support import copy, metrics, models, rnnlm

from rnnlm.optimization.cuda_graphs import GraphedStep

pytestmark = pytest.mark.gpu
ON_GPU = "--use-gpu", "true"


@pytest.fixture(params=["tiny", "base", "base in context", "units", "Kaldi's network"])
def prepared_network(request, small_text, golden, tmp_path):
    options = {
        "tiny": ["--preset", "tiny"],
        "base": ["--preset", "base", "--dim", 48],
        "base in context": ["--preset", "base", "--dim", 48, "--context", "true"],
        "units": ["--preset", "tiny", "--units", "chars"],
        "Kaldi's network": ["--xconfig", golden / "tdnn_lstm/config/xconfig"],
    }
    directory = tmp_path / "exp"
    rnnlm("prepare", *options[request.param], small_text, directory)
    with (directory / "config/train.conf").open("a") as conf:
        conf.write("optimizer=muon\nnum_epochs=2\nmax_iterations=2\nminibatch_size=256\nnum_samples=64\n")
    return directory


def test_replayed_steps_give_the_bytes_that_ordinary_ones_do(prepared_network, tmp_path, monkeypatch):
    options = *ON_GPU, "--deterministic", "true", "--fixed-shapes", "true", "--dropout", 0.1
    ordinary, captures, capture = copy(prepared_network, tmp_path / "ordinary"), [], GraphedStep._capture
    monkeypatch.setattr(GraphedStep, "_capture", lambda *arguments: captures.append(1) or capture(*arguments))
    rnnlm("train", *options, prepared_network)
    assert captures
    monkeypatch.setattr(GraphedStep, "__call__", lambda self, step, batch: step(batch))
    rnnlm("train", *options, ordinary)
    assert models(prepared_network) == models(ordinary)


def test_every_kind_of_network_learns_and_scores_as_on_a_cpu(prepared_network, small_text, tmp_path):
    on_cpu, options = copy(prepared_network, tmp_path / "cpu"), ("--fixed-shapes", "true", "--dropout", 0)
    rnnlm("train", *options, on_cpu)
    rnnlm("train", *options, *ON_GPU, prepared_network)
    last = metrics(prepared_network)[-1]
    assert last["trained_on"].startswith("cuda")
    assert last["dev_perplexity"] == pytest.approx(metrics(on_cpu)[-1]["dev_perplexity"], rel=0.03)
    for context in ("false", "true"):
        command = "perplexity", "--json", "--context", context, prepared_network, small_text / "dev.txt"
        by_gpu, by_cpu = (json.loads(rnnlm(*command, *device))["perplexity"] for device in (ON_GPU, ()))
        assert by_gpu == pytest.approx(by_cpu, rel=1e-4)


def test_a_deterministic_run_resumes_to_the_same_bytes(prepared, tmp_path):
    options, resumed = (*ON_GPU, "--deterministic", "true"), copy(prepared, tmp_path / "resumed")
    rnnlm("train", *options, prepared)
    rnnlm("train", *options, "--stop-stage", 3, resumed)
    rnnlm("train", *options, resumed)
    assert models(resumed) == models(prepared)


@pytest.mark.parametrize(
    "options",
    [
        ("--grad-accum", 2),
        ("--num-jobs-initial", 2, "--num-jobs-final", 2),
        ("--fixed-shapes", "false"),
        ("--half-precision", "false"),
        ("--num-samples", 0),
    ],
    ids=lambda options: options[0],
)
def test_other_ways_to_train_agree_with_a_cpu(prepared, tmp_path, options):
    on_cpu, common = copy(prepared, tmp_path / "cpu"), ("--optimizer", "muon", "--dropout", 0, "--fixed-shapes", "true")
    rnnlm("train", *common, *options, on_cpu)
    rnnlm("train", *common, *options, *ON_GPU, prepared)
    last = metrics(prepared)[-1]
    assert last["trained_on"].startswith("cuda")
    assert last["dev_perplexity"] == pytest.approx(metrics(on_cpu)[-1]["dev_perplexity"], rel=0.02)
