"""`--cmd`, through a runner that treats its arguments as Kaldi's do."""

import json
import os
import signal
import sys

import pytest
from support import copy, invoke, models, processes_naming, rnnlm, start, wait_until

RUNNER = """\
import json, os, subprocess, sys
arguments = sys.argv[1:]
with open(os.environ["CALLS"], "a") as calls:
    print(json.dumps([os.getpid(), *arguments]), file=calls)
while arguments[0].startswith("--"):
    del arguments[:2]
log, *words = arguments
line = " ".join((f"'{word}'" if '"' in word else f'"{word}"') if word.split() != [word] else word for word in words)
with open(log, "w") as file:
    file.write(f"# Running on somewhere\\n# {line}\\n")
code = subprocess.call(["bash", "-c", f"( {os.environ.get('BEFORE', '')} {line} ) 2>>{log} >>{log}"])
with open(log, "a") as file:
    file.write(f"# Finished with status {code}\\n")
sys.exit(code)
"""
OPTIONS = ["--num-jobs-initial", "2", "--num-jobs-final", "2", "--stop-stage", "0"]


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Puts `run.pl` and `queue.pl` on PATH, and gives the arguments that they have been called with."""
    (tmp_path / "bin").mkdir()
    for name in ("run.pl", "queue.pl"):
        (tmp_path / "bin" / name).write_text(f"#!{sys.executable}\n{RUNNER}")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "calls").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.chdir(tmp_path)
    return lambda: [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]


def test_a_queue_gets_resources_and_logs_and_gives_the_same_bytes(prepared, calls, tmp_path):
    queued = copy(prepared, tmp_path / 'it\'s a "dir" $HOME; café JOB')
    rnnlm("train", *OPTIONS, prepared)
    result = invoke("train", *OPTIONS, "--cmd", "queue.pl --mem 4G", queued, env={"RNNLM_USE_GPU": None})
    assert result.exit_code == 0 and "found no GPU" in result.stderr
    assert models(queued) == models(prepared)
    resources = {
        call[call.index(sys.executable) - 1].split("/")[-1]: call[1 : call.index(sys.executable) - 1]
        for call in calls()
    }
    assert resources == {
        **{f"train.0.{job}.log": ["--mem", "4G", "--gpu", "1", "--num-threads", "1"] for job in (1, 2)},
        **{f"compute_prob.{model}.log": ["--mem", "4G", "--num-threads", "1"] for model in (0, 1)},
    }
    log = (queued / "log/train.0.2.log").read_text()
    assert log.count("Overall objf") == 1 and "# Finished with status 0" in log
    assert not list(tmp_path.glob(".rnnlm*"))


def test_a_job_that_dies_stops_the_run_and_shows_its_log(prepared, calls):
    result = invoke("train", "--cmd", "run.pl", prepared, env={"BEFORE": "echo out of memory; exit 137;"})
    assert result.exit_code == 1 and "out of memory" in result.stderr
    assert calls()[0][1:4] == ["--num-threads", "1", f"{prepared}/log/compute_prob.0.log"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_trainer_stops_its_jobs(prepared, calls, number):
    trainer = start("train", "--cmd", "run.pl", prepared, env=os.environ | {"BEFORE": "sleep 600;"})
    wait_until(lambda: (prepared / "log/compute_prob.0.log").exists() and len(processes_naming(prepared)) > 3, trainer)
    trainer.send_signal(number)
    trainer.communicate(timeout=60)  # the runner holds the pipe for as long as it lives
    wait_until(lambda: not processes_naming(prepared))
    assert trainer.returncode and not list(prepared.glob("tasks/*.lease"))


def test_run_pl_that_is_not_on_path_means_the_local_launcher(prepared):
    rnnlm("train", "--cmd", "run.pl --mem 4G", "--stop-stage", 0, prepared)
    assert "# Ended (code 0)" in (prepared / "log/train.0.1.log").read_text()


def test_a_queue_is_never_asked_for_no_threads(prepared, calls):
    invoke(
        "train",
        "--cmd",
        "queue.pl",
        "--num-egs-threads",
        1,
        prepared,
        env={"BEFORE": "exit 1;", "RNNLM_NUM_THREADS": None},
    )
    assert calls()[0][1:3] == ["--num-threads", "1"]
