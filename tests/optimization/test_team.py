import threading
import time

import numpy as np
import pytest
import torch
from support import copy, metrics, rnnlm

from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.model.nnet3.network import Network
from rnnlm.model.nnet3.training import Training
from rnnlm.model.nnet3.xconfig import build_network
from rnnlm.optimization import backpropagation
from rnnlm.optimization.statistics import BatchNormStatistics
from rnnlm.optimization.team import Team, team_of

METHODS = {
    "muon": "--dropout 0.1 --word-dropout 0.1 --recurrent-dropout 0.1 --minibatch-size 200 --num-sample-sets 2",
    "natural-gradient": "--optimizer natural-gradient --minibatch-size 480 --num-samples 100",
}


def test_tasks_run_at_the_same_time_each_on_one_thread_and_answer_in_order():
    all_are_running = threading.Barrier(3, timeout=60)

    def task(number):
        all_are_running.wait()
        return number, torch.get_num_threads(), torch.is_grad_enabled()

    with team_of(3) as team, torch.no_grad():
        results = team.run([lambda number=number: task(number) for number in range(3)])
    assert results == [(number, 1, False) for number in range(3)]


def test_a_helpers_error_reaches_the_caller():
    both_are_running = threading.Barrier(2, timeout=60)

    def task():
        both_are_running.wait()
        if threading.current_thread() is not threading.main_thread():
            raise ValueError("in the helper")

    with team_of(2) as team, pytest.raises(ValueError, match="in the helper"):
        team.run([task, task])


def test_a_free_thread_takes_the_chores_that_another_leaves():
    both_are_running, done = threading.Barrier(2, timeout=60), []

    def chore():
        both_are_running.wait()
        done.append(threading.current_thread())

    def slow_task():
        time.sleep(0.05)
        return [chore, chore]

    with team_of(2) as team:
        assert team.run([slow_task, list], left_over=iter) == [[chore, chore], []]
        assert team.run([], left_over=iter) == []
    assert len(set(done)) == 2


@pytest.mark.parametrize("size", [1, 3])
def test_an_error_leaves_no_thread_waiting_for_chores(size):
    def fail():
        time.sleep(0.05)
        raise ValueError("no chores will come")

    for tasks in [list, fail, list], [fail, list], [list, lambda: [fail]]:
        with team_of(size) as team, pytest.raises(ValueError, match="no chores"):
            team.run(tasks, left_over=iter)


@pytest.fixture
def train(prepared, tmp_path, monkeypatch):
    monkeypatch.setattr(backpropagation, "_FEWEST_POSITIONS_FOR_A_THREAD", 20)
    monkeypatch.setattr(backpropagation, "_WORK_UNDER_THE_LOCK", 1)

    def train(name, options):
        directory = tmp_path / name if (tmp_path / name).exists() else copy(prepared, tmp_path / name)
        rnnlm("train", "--num-epochs", 0.25, *options.split(), directory)
        return directory

    return train


@pytest.mark.parametrize("method", METHODS)
def test_three_threads_give_one_threads_model(train, method):
    options = f"{METHODS[method]} --half-precision false"  # whose rounding would hide a small mistake
    alone, shared = train("alone", options), train("shared", f"{options} --num-threads 3")
    start, expected, ours = (
        read_matrix(folder / f"feat_embedding.{number}.mat") for folder, number in ((alone, 0), (alone, 2), (shared, 2))
    )
    assert 0 < np.linalg.norm(ours - expected) < 0.002 * np.linalg.norm(expected - start)
    assert metrics(shared)[-1]["dev_perplexity"] == pytest.approx(metrics(alone)[-1]["dev_perplexity"], rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_has_the_same_bytes_whichever_thread_ends_first(train, monkeypatch, method):
    options = f"{METHODS[method]} --num-threads 3"
    first = train("first", options)
    run, rng = Team.run, np.random.default_rng(0)

    def run_with_delays(team, tasks, left_over=None):
        delays = rng.random(len(tasks)) / 500
        delayed = [lambda task=task, delay=delay: time.sleep(delay) or task() for task, delay in zip(tasks, delays)]
        return run(team, delayed, left_over)

    monkeypatch.setattr(Team, "run", run_with_delays)
    train("second", f"{options} --stop-stage 0")
    second = train("second", options)
    for name in ("2.raw", "feat_embedding.2.mat", "2.state"):
        assert (second / name).read_bytes() == (first / name).read_bytes(), name


def test_masks_drop_their_share_keep_the_mean_and_owe_nothing_to_the_one_before():
    training = Training(torch.Generator().manual_seed(0), torch.device("cpu"), dropout=0.25)
    first, second = (training.drop(torch.ones(50, 40, 100)) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3]) and float(first.mean()) == pytest.approx(1, abs=0.01)
    assert float(((first == 0) & (second == 0)).float().mean()) == pytest.approx(1 / 16, abs=0.005)


def test_batch_norm_keeps_the_moments_of_all_parts_of_a_minibatch():
    xconfig = ["input name=input dim=3", "relu-batchnorm-layer name=a dim=3", "output name=output"]
    network = Network(build_network(enumerate(xconfig, 1), "xconfig", np.random.default_rng(0)), torch.device("cpu"))
    values = torch.randn(1, 10, 3) + torch.arange(10.0)[:, None]
    whole, parts, statistics = Training(torch.Generator(), torch.device("cpu")), [], BatchNormStatistics()
    for rows in (slice(0, 3), slice(3, 10)):
        parts.append(whole.for_rows(rows, 10))
        network.operations["a.batchnorm"](values[:, rows], parts[-1])
    whole.collect(parts)
    statistics.add(whole.batch_moments)
    statistics.store(network)
    fields = network.operations["a.batchnorm"].fields
    assert fields["Count"] == 10
    stored = [torch.tensor(fields[key]) for key in ("StatsMean", "StatsVar")]
    torch.testing.assert_close(stored, [values[0].mean(0), values[0].var(0, correction=0)])
