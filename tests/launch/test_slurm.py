"""`--cmd slurm`, against a real Slurm of one node."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import ROOT, copy, models, processes_naming, refusal, rnnlm, shell, start, text_of, wait_until

TWO_JOBS = ["--num-jobs-initial", "2", "--num-jobs-final", "2", "--stop-stage", "0"]


@pytest.fixture
def slurm(monkeypatch):
    if os.geteuid() or not shutil.which("slurmctld", path="/usr/sbin:/usr/local/sbin"):
        pytest.skip("a local Slurm needs root and the packages that utils/local_slurm.sh names")
    # Not pytest's folder, whose name is too long for a socket.
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("w") as log:
        cluster = subprocess.Popen([ROOT / "utils/local_slurm.sh", folder], stdout=log, stderr=log)
        try:
            wait_until((Path(folder) / "ready").exists, cluster)
            monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
            yield
        finally:
            cluster.kill()
            cluster.wait()


def test_cancelled_and_preempted_jobs_are_submitted_again_and_give_the_same_bytes(slurm, prepared, tmp_path):
    queued = copy(prepared, tmp_path / 'it\'s 100%j "a" \\dir; café')
    rnnlm("train", *TWO_JOBS, prepared)
    # With no word on GPUs, a cluster that has none must not be asked for one.
    environment = {name: value for name, value in os.environ.items() if name != "RNNLM_USE_GPU"}
    # Filters in the user's environment must not hide our jobs from us.
    environment |= {"SQUEUE_PARTITION": "urgent", "SQUEUE_USERS": "nobody"}
    options = ["--cmd", "slurm --partition main --mem 1G --comment 'two words'", "--max-retries", 1]
    trainer = start("train", *TWO_JOBS, *options, queued, env=environment)

    log = queued / "log/train.0.2.log"
    number = wait_until(lambda: text_of(log).split()[3:4], trainer)[0]
    assert shell(f"squeue --noheader --jobs {number} --format '%P %m %k'") == "main 1G two words\n"
    shell(f"scancel {number}")
    wait_until(lambda: text_of(log).split()[3:4] not in ([], [number]), trainer)
    shell("sbatch --partition urgent --cpus-per-task 4 --output /dev/null --wrap true")

    output, _ = trainer.communicate(timeout=300)
    assert trainer.returncode == 0, output
    assert "train.0.2.log: the job failed, and is run again" in output and "was pre-empted" in output
    assert "left no whole result" not in output
    assert "ended as PREEMPTED" in (queued / "log/train.0.2.failed").read_text()
    assert models(queued) == models(prepared)


def test_stopping_the_trainer_in_any_way_cancels_its_jobs(slurm, prepared):
    for number in (signal.SIGINT, signal.SIGKILL):
        trainer = start("train", "--cmd", "slurm --hold", prepared, env=os.environ | {"SCANCEL_PARTITION": "urgent"})
        wait_until(lambda: shell("squeue --noheader"), trainer)
        trainer.send_signal(number)
        assert "Traceback" not in trainer.communicate(timeout=60)[0]
        wait_until(lambda: not shell("squeue --noheader"))
    assert shell("squeue --noheader --states all --format %T").split() == ["CANCELLED"] * 2
    assert not processes_naming(prepared)
    assert "invalid partition" in refusal("train", "--cmd", "slurm --partition none", prepared)
