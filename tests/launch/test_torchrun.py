"""Sharing a minibatch between processes, or working through it in parts, changes nothing but the rounding."""

import os
import sys

import numpy as np
import pytest
from support import copy, metrics, processes_naming, rnnlm, shell

from rnnlm.formats.matrix import read_matrix

METHODS = {
    "muon": "--word-dropout 0.1 --recurrent-dropout 0.1 --minibatch-size 100",  # some minibatches have one row
    "natural-gradient": "--optimizer natural-gradient --minibatch-size 480 --num-samples 100",
}
TORCHRUN = f"{sys.executable} -m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
SHORT = "--num-epochs 0.25 --num-jobs-initial 2 --num-jobs-final 2 --average momentum"


def assert_same_model(directory, reference):
    ours, expected, start = (
        read_matrix(folder / f"feat_embedding.{name}.mat")
        for folder, name in ((directory, 2), (reference, 2), (reference, 0))
    )
    assert np.linalg.norm(ours - expected) < 0.002 * np.linalg.norm(expected - start)
    for key in ("train_perplexity", "dev_perplexity", "words"):
        assert [line[key] for line in metrics(directory)] == pytest.approx(
            [line[key] for line in metrics(reference)], rel=1e-4
        )


@pytest.mark.parametrize("method", METHODS)
def test_two_processes_and_gradient_accumulation_give_one_process_s_model(prepared, tmp_path, method):
    shared, in_parts = copy(prepared, tmp_path / "shared"), copy(prepared, tmp_path / "parts")
    options = f"{SHORT} {METHODS[method]}"
    rnnlm("train", *options.split(), prepared)
    rnnlm("train", *options.split(), "--grad-accum", 3, in_parts)
    assert_same_model(in_parts, prepared)

    output = shell(f"{TORCHRUN} -m rnnlm.train {options} {shared}", env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    assert output.count("will train for") == 1
    assert (shared / "log/train.0.1.log").read_text().count("shared by 2 processes") == 1
    assert_same_model(shared, prepared)


def test_an_error_in_the_trainer_ends_every_process_with_one_message(prepared):
    command = f"{TORCHRUN} -m rnnlm.train --num-jobs-final 9 {prepared} 2>&1 || echo ended"
    output = shell(command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=120)
    assert output.count("Error: --num-jobs-final is 9") == 1 and output.endswith("ended\n")
    assert "rnnlm/launch" not in output and not processes_naming(prepared)
