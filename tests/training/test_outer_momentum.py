import torch
from support import metrics, rnnlm

from rnnlm.training.outer_momentum import OuterMomentum
from rnnlm.training.state import State


def test_the_mean_of_the_jobs_is_nesterovs_step_on_their_mean_change():
    weight, velocity, history = 10.0, 0.0, []
    for changes in ([1.0, 3.0], [4.0, -2.0]):
        ends = []
        for change in changes:
            weights, state = {"w": torch.tensor(weight)}, State("muon", {"velocity/w": torch.tensor(velocity)})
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
