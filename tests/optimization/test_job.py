import gc

import pytest
import torch
from support import rnnlm

from rnnlm.batches.stream import Shard
from rnnlm.optimization.job import run_training_job
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.records import TrainingJob
from rnnlm.optimization.team import Team
from rnnlm.options.training import OPTIMIZER_DEFAULTS, train_options
from rnnlm.workdir.layout import WorkDir

KALDI_LSTMS = """\
input dim=16 name=input
lstm-layer name=lstm cell-dim=16
fast-lstmp-layer name=projected cell-dim=16 recurrent-projection-dim=4 non-recurrent-projection-dim=4
output-layer name=output include-log-softmax=false dim=16
"""


@pytest.fixture(scope="module")
def with_kaldi_lstms(small_text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lstms")
    (folder / "xconfig").write_text(KALDI_LSTMS)
    rnnlm("prepare", "--preset", "tiny", "--xconfig", folder / "xconfig", small_text, folder / "exp")
    return WorkDir(folder / "exp")


def living_tensors():
    gc.collect()
    return sum(issubclass(type(thing), torch.Tensor) for thing in gc.get_objects())


@pytest.mark.parametrize("optimizer", OPTIMIZER_DEFAULTS)
def test_a_job_leaves_no_tensor_behind_so_memory_is_flat_over_iterations(with_kaldi_lstms, optimizer):
    options = train_options({"optimizer": optimizer, "minibatch_size": "128", "chunk_length": "16"})
    job = TrainingJob(0, 1, 1, [Shard(1, 0, 0.1)], 0.001, (0, 0.1), False)
    counts = []
    for _ in range(2):
        result = run_training_job(with_kaldi_lstms, options, job, torch.device("cpu"), ProcessGroup(), Team(), print)
        assert not result.diverged and result.objective.minibatches > 1
        counts.append(living_tensors())
    assert counts[1] <= counts[0]
