"""The product as users get it: a wheel, and the recipes of a checkout."""

import re
import subprocess
import sys

import pytest
from support import RNNLM, ROOT, metrics, shell

from rnnlm.cli.main import main


def test_the_wheel_works_in_an_empty_folder_without_kaldi_or_a_checkout(small_text, tmp_path):
    site, empty = tmp_path / "site", tmp_path / "empty"
    shell(f"{sys.executable} -m hatchling build -t wheel -d {tmp_path}", cwd=ROOT)
    shell(f"{sys.executable} -m pip install -q --no-deps --no-index --target {site} {tmp_path}/*.whl")
    assert sorted(path.name.split("-")[0] for path in site.iterdir()) == ["bin", "rnnlm", "rnnlm_kit"]
    empty.mkdir()
    output = shell(
        f"""rnnlm prepare --preset tiny {small_text}/mark.txt exp
        rnnlm link .  # which puts a folder named rnnlm in Python's way, as in any Kaldi recipe
        {sys.executable} -m rnnlm.train --num-epochs 0.5 exp >&2
        {sys.executable} -c 'import rnnlm; print(rnnlm.__file__)'
        rnnlm/get_best_model.py exp
        echo 'and jesus said' | rnnlm score exp -""",
        cwd=empty,
        env={"PATH": f"{site}/bin:/usr/bin:/bin", "PYTHONPATH": str(site), "LC_ALL": "C", "RNNLM_NUM_THREADS": "1"},
    )
    location, best, scores = output.splitlines()
    assert location.startswith(str(site)) and best == "2" and len(scores.split()) == 4


@pytest.mark.parametrize("command", [["--help"], *([name, "--help"] for name in main.commands)], ids=" ".join)
def test_help_shows_an_example_and_needs_neither_torch_nor_numpy(command):
    result = subprocess.run([sys.executable, "-X", "importtime", *RNNLM[1:], *command], capture_output=True, text=True)
    assert result.returncode == 0 and "Example:" in result.stdout
    assert not re.search(r"\| +(torch|numpy)$", result.stderr, re.MULTILINE)


def test_preparing_and_status_need_no_torch(small_text, tmp_path):
    for command in (["prepare", small_text, tmp_path], ["status", tmp_path]):
        result = subprocess.run(
            [sys.executable, "-X", "importtime", *RNNLM[1:], *command], capture_output=True, text=True
        )
        assert result.returncode == 0 and re.findall(r"\| +(torch|numpy)$", result.stderr, re.MULTILINE) == ["numpy"]


@pytest.mark.parametrize("arguments", ["--stage x", "--stages 1", "--preset", "extra"])
def test_a_recipe_refuses_bad_arguments(arguments):
    result = subprocess.run([ROOT / "egs/ptb/run.sh", *arguments.split()], capture_output=True, text=True)
    assert result.returncode == 2 and "run.sh" in result.stderr


def test_the_ptb_recipe_beats_kaldis_best_with_the_tiny_preset(tmp_path):
    output = shell(f"{ROOT}/egs/ptb/run.sh --preset tiny --data data --dir exp", cwd=tmp_path)
    pattern = r"^(?:dev|test) perplexity ([\d.]+) on (\d+) words .* 0 unknown; rms of ln Z ([\d.]+)$"
    dev, test = re.findall(pattern, output, re.MULTILINE)
    assert float(dev[0]) <= 142.6 and float(dev[2]) <= 0.25
    assert (dev[1], test[1]) == ("73760", "82430") and len(metrics(tmp_path / "exp")) >= 4


def test_the_rescoring_recipe_lowers_the_error_rate_of_its_example(tmp_path):
    output = shell(f"RNNLM_NUM_EPOCHS=4 {ROOT}/egs/rescore/run.sh --dir exp", cwd=tmp_path)
    before, after = map(float, re.findall(r"^%WER (\S+)", output, re.MULTILINE))
    assert after < before and "Best, and used for" in output
