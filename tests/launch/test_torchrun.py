"""Sharing a minibatch between processes, or working through it in parts, changes nothing but the rounding."""

import os
import re
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import copy, metrics, processes_naming, rnnlm, shell, text_of, wait_until

from rnnlm.formats.kaldi.matrix import read_matrix
from rnnlm.launch import torchrun

METHODS = {
    "muon": "--word-dropout 0.1 --recurrent-dropout 0.1 --minibatch-size 100",  # some minibatches have one row
    "natural-gradient": "--optimizer natural-gradient --minibatch-size 480 --num-samples 100",
}
TORCHRUN = f"{sys.executable} -m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo"}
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
    options = f"{SHORT} {METHODS[method]} --half-precision false"  # whose rounding would hide a small mistake
    rnnlm("train", *options.split(), prepared)
    rnnlm("train", *options.split(), "--grad-accum", 3, in_parts)
    assert_same_model(in_parts, prepared)

    output = shell(f"{TORCHRUN} -m rnnlm.train {options} {shared}", env=os.environ | ON_LOOPBACK)
    assert output.count("will train for") == 1
    assert (shared / "log/train.0.1.log").read_text().count("shared by 2 processes") == 1
    assert_same_model(shared, prepared)


def test_on_one_cpu_the_first_process_takes_all_cores_unless_each_is_given_threads(prepared, tmp_path, monkeypatch):
    monkeypatch.delenv("RNNLM_NUM_THREADS")
    launched = copy(prepared, tmp_path / "launched")
    rnnlm("train", "--stop-stage", 0, prepared)
    shell(f"{TORCHRUN} -m rnnlm.train --stop-stage 0 {launched}", env=os.environ | ON_LOOPBACK, timeout=120)
    assert "shared by" not in (launched / "log/train.0.1.log").read_text()
    for key in ("trained_on", "checksums"):
        assert metrics(launched)[0][key] == metrics(prepared)[0][key]


def test_processes_on_two_machines_share_the_job_unasked(prepared, monkeypatch):
    monkeypatch.delenv("RNNLM_NUM_THREADS")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    group = os.environ | ON_LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    command = f"{sys.executable} -m rnnlm.train --stop-stage 0 {prepared}"
    shell(f"RANK=1 {command} & RANK=0 {command} && wait $!", env=group, timeout=120)
    assert "shared by 2 processes" in (prepared / "log/train.0.1.log").read_text()


def test_a_run_resumes_when_torchrun_restarts_its_processes(prepared, trained_original):
    command = f"{TORCHRUN} --max-restarts 1 -m rnnlm.train --stop-stage 3 {prepared}"
    agent = subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True, env=os.environ | ON_LOOPBACK)
    try:
        first = wait_until(lambda: re.search(r"in process (\d+)", text_of(prepared / "log/train.1.1.log")), agent)
        (second,) = set(processes_naming(prepared)) - {agent.pid, int(first[1])}
        os.kill(second, signal.SIGKILL)
        output, _ = agent.communicate(timeout=180)
    finally:
        agent.terminate()
    assert agent.returncode == 0 and output.count("will train for") == 2 and output.count("(pass 0)") == 1
    assert metrics(prepared)[3]["dev_perplexity"] == pytest.approx(metrics(trained_original)[3]["dev_perplexity"], 1e-3)


@pytest.mark.parametrize(
    ("gpus_here", "fits_elsewhere", "backend"), [(2, 1, "cpu:gloo,cuda:nccl"), (1, 1, "gloo"), (2, 0, "gloo")]
)
def test_nccl_is_used_only_if_every_process_has_a_gpu_of_its_own(monkeypatch, gpus_here, fits_elsewhere, backend):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus_here)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: True)
    monkeypatch.setattr(torch.distributed, "all_reduce", lambda value, operation: value.clamp_(max=fits_elsewhere))
    assert torchrun._tensor_backend() == backend


def test_an_error_in_the_trainer_ends_every_process_with_one_message(prepared):
    command = f"{TORCHRUN} -m rnnlm.train --stage 5 {prepared} 2>&1 || echo ended"
    output = shell(command, env=os.environ | ON_LOOPBACK, timeout=120)
    assert len(re.findall("^Error: .*--stage", output, re.MULTILINE)) == 1 and output.endswith("ended\n")
    assert "rnnlm/launch" not in output and not processes_naming(prepared)
