"""What all commands have in common."""

import json
import sys

import pytest
from support import refusal, rnnlm

from rnnlm.cli.main import main


def test_every_command_with_options_that_take_values_reads_a_config_file():
    without = {name for name, command in main.commands.items() if "config" not in {one.name for one in command.params}}
    assert without == {"status", "export", "restore-vosk", "link"}


def test_a_config_file_sets_options_and_the_command_line_overrides_it(tmp_path):
    reference, hypothesis, config = tmp_path / "ref", tmp_path / "hyp", tmp_path / "wer.conf"
    reference.write_text("a and god said so\n")
    hypothesis.write_text("a And god said so\n")
    config.write_text("normalize=true\n")

    def wer(*options):
        return json.loads(rnnlm("wer", "--json", "--config", config, *options, reference, hypothesis))["systems"][0]

    assert (wer()["errors"], wer("--normalize", "false")["errors"]) == (0, 1)
    config.write_text("normalize=true\nacwt=much\n")
    assert "line 2: --acwt cannot be 'much'" in refusal("wer", "--config", config, reference, hypothesis)


def test_a_true_or_false_option_without_its_value_is_named():
    assert "--first-pass cannot be 'exp/rnnlm'" in refusal("export-vosk", "--first-pass", "exp/rnnlm", "vosk-model")


@pytest.mark.parametrize(
    ("command", "module", "advice"),
    [
        (["train", "exp"], "rnnlm.cli.training_progress", "pip install ."),
        (["export-onnx", "exp", "out"], "rnnlm.export.onnx.exporting", 'pip install ".[onnx]"'),
    ],
)
def test_a_missing_package_is_to_be_installed_from_the_clone(command, module, advice, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delattr(module, raising=False)
    assert refusal(*command).endswith(f"in your clone of rnnlm-kit, run: {advice}")


def test_train_prints_only_its_report_or_its_plan_as_json(prepared):
    assert len(json.loads(rnnlm("train", "--json", "--dry-run", prepared))["iterations"]) == 8
    printed = json.loads(rnnlm("train", "--json", "--num-epochs", 0.5, prepared))
    assert printed == json.loads((prepared / "report.json").read_text())
