import json
import logging
import os
import signal
import threading

import numpy as np
import torch

import rnnlm
from rnnlm.launch import memory
from rnnlm.scoring.network import model as network


def process_state():
    return (
        dict(os.environ),
        signal.getsignal(signal.SIGTERM),
        threading.active_count(),
        torch.get_num_threads(),
        torch.are_deterministic_algorithms_enabled(),
        torch.is_grad_enabled(),
        torch.get_rng_state().tolist(),
        np.geterr(),
    )


def test_it_takes_every_option_logs_and_leaves_the_process_as_it_was(prepared, tmp_path, capfd, caplog, monkeypatch):
    (tmp_path / "conf").write_text("num_epochs=0.2\nseed=5\n")
    (tmp_path / "test.txt").write_text("and he said\n")
    monkeypatch.setattr(memory, "ctypes", None)  # so that a change to malloc fails
    monkeypatch.setattr(logging.getLogger("rnnlm"), "handlers", [])  # which commands in earlier tests have left
    caplog.set_level(logging.INFO, "rnnlm")
    before = process_state()
    rnnlm.train(prepared, dry_run=True)
    rnnlm.train(str(prepared), config=tmp_path / "conf", seed=6, num_threads=2, test=str(tmp_path / "test.txt"))
    assert process_state() == before and capfd.readouterr() == ("", "")
    assert "0 of 8 iterations done" in caplog.text and "Model 2/2: train perplexity" in caplog.text
    (run,) = json.loads((prepared / "report.json").read_text())["runs"]
    assert (run["options"]["num_epochs"], run["options"]["seed"]) == ("0.2", "6")
    assert run["tests"][str(tmp_path / "test.txt")]["words"] == 4


def test_the_tests_are_scored_on_the_device_that_was_chosen(trained, small_text, monkeypatch):
    real, choices = network.Scorer, []

    def recording(model, special, use_gpu):
        choices.append(use_gpu)
        return real(model, special, False)

    monkeypatch.setattr(network, "Scorer", recording)
    for asked in (None, "optional"):
        rnnlm.train(trained, use_gpu="optional", use_gpu_for_diagnostics=asked, test=[small_text / "dev.txt"])
    assert choices == [False, True]
