import gc

import pytest
import torch

from rnnlm.batches.stream import Shard
from rnnlm.options.training import OPTIMIZER_DEFAULTS, train_options
from rnnlm.training.job import run_training_job
from rnnlm.training.process_group import ProcessGroup
from rnnlm.training.records import TrainingJob
from rnnlm.workdir.layout import WorkDir


def living_tensors():
    gc.collect()
    return sum(issubclass(type(thing), torch.Tensor) for thing in gc.get_objects())


@pytest.mark.parametrize("optimizer", OPTIMIZER_DEFAULTS)
def test_a_job_on_an_lstm_leaves_no_tensor_behind(prepared, optimizer):
    options = train_options({"optimizer": optimizer, "minibatch_size": "256"})
    job = TrainingJob(0, 1, 1, Shard(1, 0, 0.3), 0.001, (0, 0.1), False)
    counts = []
    for _ in range(2):
        result = run_training_job(WorkDir(prepared), options, job, torch.device("cpu"), ProcessGroup(), print)
        assert not result.diverged and result.objective.minibatches > 1
        counts.append(living_tensors())
    assert counts[1] <= counts[0]
