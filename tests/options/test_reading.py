"""Options from a file, in the help, and after they are retired."""

import json

from support import metrics
from support import rnnlm as run

from rnnlm.cli.main import main
from rnnlm.options.training import TrainOptions


def test_help_shows_a_few_options_and_help_all_the_rest():
    for name, command in main.commands.items():
        usual, everything = run(name, "--help"), run(name, "--help-all")
        assert usual.count("\n  --") <= 16
        assert all(one.opts[0] in everything for one in command.params if one.opts[0][0] == "-" and not one.hidden)


def test_a_run_that_stored_a_retired_option_goes_on(prepared, trained_original, monkeypatch):
    run("train", "--stop-stage", 1, prepared)
    record = json.loads((prepared / "run.json").read_text())
    record["segments"][0]["settings"]["old_knob"] = "3"
    (prepared / "run.json").write_text(json.dumps(record))
    with (prepared / "config/train.conf").open("a") as conf:
        conf.write("old_knob=3\n")
    monkeypatch.setattr(TrainOptions, "RETIRED", ("old_knob",), raising=False)
    run("train", prepared)
    assert metrics(prepared)[-1]["checksums"] == metrics(trained_original)[-1]["checksums"]


def test_a_config_file_can_set_a_flag_either_way(prepared, tmp_path):
    for value, trains in (("true", False), ("false", True)):
        (tmp_path / "conf").write_text(f"dry_run={value}\nstop_stage=0\n")
        run("train", "--config", tmp_path / "conf", prepared)
        assert (prepared / "1.raw").exists() == trains


def test_the_next_command_can_be_pasted_whatever_the_name(golden, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    run("export", "--", golden / "tdnn_lstm/exp", "-my model")
    assert "Next: rnnlm score './-my model' FILE" in caplog.text
