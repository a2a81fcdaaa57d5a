"""The benchmark's own parts, as far as they can be checked quickly and with no GPU."""

import importlib
import sys

import pytest
import torch
from support import ROOT, metrics


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "egs/benchmark")
    return importlib.import_module


def test_the_gpu_benchmark_runs_with_a_cpu_in_the_gpus_place(module, tmp_path, monkeypatch):
    on_gpu = module("on_gpu")
    monkeypatch.setattr(on_gpu, "_PLAIN_STEPS", 1)
    monkeypatch.setattr(on_gpu, "_AGREEMENT_WORDS", 4000)
    monkeypatch.setitem(on_gpu.PRESETS, "base", on_gpu.PRESETS["tiny"])
    assert "scores differ by" in on_gpu._agreement(tmp_path)
    assert len(metrics(tmp_path / "agreement_true")) == 4
    monkeypatch.setattr(torch, "autocast", lambda device: torch.enable_grad())  # most CPUs have no half LSTM
    assert on_gpu._plain_speed(50, torch.device("cpu")) > 0


@pytest.mark.parametrize("old", ["", "old\n"])
def test_a_table_replaces_only_its_own_part_of_the_page(module, tmp_path, old):
    page = tmp_path / "page.md"
    page.write_text(f"<!-- scoring -->\n{old}<!-- end -->\ntext\n<!-- gpu -->\nkept\n<!-- end -->\n")
    module("tables").update_page(page, "scoring", r"new \1")
    assert page.read_text() == "<!-- scoring -->\nnew \\1\n<!-- end -->\ntext\n<!-- gpu -->\nkept\n<!-- end -->\n"


def test_a_commands_peak_memory_is_its_own_and_not_the_benchmarks(module, tmp_path):
    timing = module("measuring").timed([sys.executable, "-c", "print(len(b'x' * (50 << 20)))"], tmp_path / "log")
    assert 50 < timing.megabytes < 100 and timing.output == f"{50 << 20}\n"
