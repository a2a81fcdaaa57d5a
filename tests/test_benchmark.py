"""The benchmark's own parts, as far as they can be checked quickly and with no GPU."""

import importlib
import math
import re
import sys
from dataclasses import replace

import pytest
from support import ROOT


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "egs/benchmark")
    return importlib.import_module


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"trained_on": "cpu (2 threads)"}, "not on a CPU and a GPU"),
        ({"perplexity": 104.0}, "disagrees"),
        ({"perplexity": math.nan}, "disagrees"),
        ({"scores": [-1.0, -2.01]}, "disagrees"),
        ({"scores": [-1.0, math.nan]}, "disagrees"),
    ],
)
def test_the_gpu_benchmark_stops_unless_a_real_gpu_agrees_with_the_cpu(module, change, complaint):
    on_gpu = module("on_gpu")
    cpu = on_gpu.Outcome("cpu (2 threads)", 100.0, [-1.0, -2.0])
    gpu = on_gpu.Outcome("cuda:0 (H100)", 101.0, [-1.0, -2.0001])
    assert "scores differ by 1.0e-04" in on_gpu.check_agreement(cpu, gpu)
    with pytest.raises(SystemExit, match=complaint):
        on_gpu.check_agreement(cpu, replace(gpu, **change))


def test_the_gpu_benchmark_notices_that_it_was_given_no_gpu(module, tmp_path, monkeypatch):
    on_gpu = module("on_gpu")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(on_gpu, "_AGREEMENT_WORDS", 2000)
    with pytest.raises(SystemExit, match=r"trained on cpu .* and cpu"):
        on_gpu._agreement(tmp_path)


def test_every_part_has_its_place_in_the_page(module):
    page = (ROOT / "docs/benchmarks.md").read_text()
    assert re.findall(r"<!-- (?!end)(.*) -->", page) == [*module("main").PARTS, "gpu"]
    for name, part in module("main").PARTS.items():
        assert (f"<!-- {name} -->" in (ROOT / "README.md").read_text()) == hasattr(module(part), "headline")
        assert callable(module(part).measure) and callable(module(part).table)


@pytest.mark.parametrize("old", ["", "old\n"])
def test_a_table_replaces_only_its_own_part_of_the_page(module, tmp_path, old):
    page = tmp_path / "page.md"
    page.write_text(f"<!-- scoring -->\n{old}<!-- end -->\ntext\n<!-- gpu -->\nkept\n<!-- end -->\n")
    module("tables").update_page(page, "scoring", r"new \1")
    assert page.read_text() == "<!-- scoring -->\nnew \\1\n<!-- end -->\ntext\n<!-- gpu -->\nkept\n<!-- end -->\n"


def test_a_commands_peak_memory_is_its_own_and_not_the_benchmarks(module, tmp_path):
    timing = module("measuring").timed([sys.executable, "-c", "print(len(b'x' * (50 << 20)))"], tmp_path / "log")
    assert 50 < timing.megabytes < 100 and timing.output == f"{50 << 20}\n"
