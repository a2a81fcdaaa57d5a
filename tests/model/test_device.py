"""What can be checked of a GPU's handling without one."""

from contextlib import nullcontext

import pytest
import torch

from rnnlm.errors import RnnlmError
from rnnlm.model.device import choose_device, scoring_settings, training_settings

GPU = torch.device("cuda", 0)


@pytest.fixture
def visible_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "device", nullcontext)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 MiB."),
        RuntimeError("CUDA error: CUDA-capable device(s) is/are busy or unavailable\nCUDA kernel errors might be"),
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
    ],
    ids=["full", "exclusive", "too old"],
)
def test_a_gpu_that_cannot_be_used_is_named_with_the_way_round_it(visible_gpu, monkeypatch, error):
    def fail(*arguments, **named):
        raise error

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(RnnlmError, match=rf"^the GPU cuda:0 .*\({str(error)[:15]}.*--use-gpu false\.$"):
        choose_device(True)
    assert choose_device(False).type == "cpu"


def global_settings():
    precisions = torch.backends.cuda.matmul.fp32_precision, torch.backends.cudnn.rnn.fp32_precision
    return *precisions, torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize(
    ("scope", "inside"),
    [
        (lambda: scoring_settings(GPU), ("ieee", "ieee", False)),
        (lambda: training_settings(GPU, deterministic=True), ("tf32", "ieee", True)),
    ],
    ids=["scoring", "training"],
)
def test_torchs_settings_hold_only_while_we_work_even_if_memory_runs_out(visible_gpu, monkeypatch, scope, inside):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = global_settings()
    with pytest.raises(RnnlmError, match=r"ran out of memory; .* --use-gpu false"), scope():
        assert global_settings() == inside != before
        raise torch.OutOfMemoryError
    assert global_settings() == before
