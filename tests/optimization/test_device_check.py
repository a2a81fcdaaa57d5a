import pytest
import torch

from rnnlm import RnnlmError
from rnnlm.batches.stream import EgStream, Shard
from rnnlm.model.storage import load_model
from rnnlm.optimization import device_check
from rnnlm.optimization.optimizers import adaptive
from rnnlm.optimization.optimizers.choice import METHODS
from rnnlm.optimization.team import Team
from rnnlm.options.training import train_options
from rnnlm.trainer.history import read_history
from rnnlm.workdir.layout import WorkDir


def check(directory, number, device="cpu"):
    work = WorkDir(directory)
    options, model = train_options(read_history(work).stored), load_model(work, number)
    table = model.table.copy()
    egs = EgStream(work, options, Shard(1, 0, 1), METHODS[options.optimizer].layout)
    difference = device_check.check_against_cpu(model, options, egs, torch.device(device), Team())
    assert (model.table == table).all()
    return difference


@pytest.mark.parametrize("number", [0, 8])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_half_precision_passes_with_room_to_spare(trained_original, half_type, number, device):
    if device == "cpu":
        half_type(torch.bfloat16)
    assert 0 < check(trained_original, number, device) < 0.01


@pytest.mark.parametrize("factor", [0, -1, float("nan")])
def test_a_device_whose_gradients_are_wrong_is_refused(trained_original, monkeypatch, half_type, factor):
    right = adaptive.backpropagate

    def wrong_in_half_precision(learner, batch, loss, training, precision):
        gradients = right(learner, batch, loss, training, precision)
        if precision.dtype:
            for one in (gradients.rows, *gradients.weights.values()):
                one.mul_(factor)
        return gradients

    half_type(torch.bfloat16)
    monkeypatch.setattr(adaptive, "backpropagate", wrong_in_half_precision)
    with pytest.raises(RnnlmError, match="does not train as the CPU does"):
        check(trained_original, 0)
