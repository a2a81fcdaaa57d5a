import pytest
import torch
from support import metrics, rnnlm

from rnnlm.optimization.optimizers.outer_momentum import OuterMomentum
from rnnlm.optimization.optimizers.state import OptimizerState
from rnnlm.options.schedule import job_rate, outer_momentum
from rnnlm.options.training import train_options


def test_the_mean_of_the_jobs_is_nesterovs_step_on_their_mean_change():
    weight, velocity, history = 10.0, 0.0, []
    for changes in ([1.0, 3.0], [4.0, -2.0]):
        ends = []
        for change in changes:
            weights, state = {"w": torch.tensor(weight)}, OptimizerState("muon", {"velocity/w": torch.tensor(velocity)})
            outer = OuterMomentum(weights, state, 0.5)
            weights["w"] += change
            outer.finish()
            ends.append([weights["w"], state.averaged["velocity/w"]])
        weight, velocity = torch.tensor(ends).mean(0).tolist()
        history.append((weight, velocity))
    # Changes of 2 and 1: velocities 2 and 0.5 x 2 + 1, weights 10 + 2 + 0.5 x 2 and 13 + 1 + 0.5 x 2.
    assert history == [(13, 2), (15, 2)]


def test_momentum_changes_nothing_for_one_job(prepared, trained_original):
    rnnlm("train", "--average", "momentum", "--stop-stage", 1, prepared)
    assert metrics(prepared)[1]["checksums"] == metrics(trained_original)[1]["checksums"]


@pytest.mark.parametrize(
    ("average", "iterations", "momentum", "factor"),
    [("mean", 100, 0, 2), ("momentum", 100, 0.75, 1), ("momentum", 12, 0.5, 2**0.5), ("momentum", 2, 0, 2)],
)
def test_the_rate_makes_up_for_what_momentum_cannot_in_a_short_run(average, iterations, momentum, factor):
    options = train_options({"optimizer": "muon", "average": average, "initial_effective_lrate": "1"})
    assert outer_momentum(options, 4, 1 / iterations) == pytest.approx(momentum)
    assert job_rate(options, 0, 4, 1 / iterations) == pytest.approx(factor)
