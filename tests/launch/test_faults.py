"""Faults injected into running jobs and their files. After each, the run ends with the undisturbed bytes."""

import errno
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support import copy, invoke, metrics, models, refusal, rnnlm, start, text_of, wait_until

from rnnlm.launch import local
from rnnlm.launch.job import End
from rnnlm.optimization import job
from rnnlm.trainer import worker
from rnnlm.workdir import cleanup

TWO_JOBS = ["--num-jobs-initial", "2", "--num-jobs-final", "2"]


@pytest.fixture(scope="module")
def undisturbed(prepared_original, tmp_path_factory):
    directory = copy(prepared_original, tmp_path_factory.mktemp("undisturbed") / "exp")
    rnnlm("train", *TWO_JOBS, directory)
    return directory


@pytest.fixture
def in_this_process(monkeypatch):
    """All jobs, so that a test can change what they do."""
    real = local.LocalLauncher.start
    monkeypatch.setattr(local.LocalLauncher, "start", lambda self, job, must_be_apart: real(self, job, False))


def process_of(log, trainer):
    return int(wait_until(lambda: re.search(r"in process (\d+)\n", text_of(log)), trainer)[1])


def test_a_job_that_is_killed_or_hangs_is_run_again_and_no_other_is(prepared, undisturbed):
    trainer = start("train", *TWO_JOBS, "--job-timeout", 1000, prepared)
    os.kill(process_of(prepared / "log/train.0.2.log", trainer), signal.SIGKILL)
    wait_until((prepared / "log/train.1.1.log").exists, trainer)
    trainer.send_signal(signal.SIGINT)
    output, _ = trainer.communicate(timeout=60)
    assert trainer.returncode == 1 and "Traceback" not in output
    assert re.findall(r"(train\S+): the job failed", output) == ["train.0.2.log"]

    trainer = start("train", "--job-timeout", 5, "--max-retries", 99, prepared)
    os.kill(process_of(prepared / "log/train.3.1.log", trainer), signal.SIGSTOP)
    output, _ = trainer.communicate(timeout=300)
    assert trainer.returncode == 0 and "the job hung, and is run again" in output
    assert models(prepared) == models(undisturbed)


def test_ctrl_c_and_sigkill_at_random_moments_leave_no_worker(prepared, undisturbed):
    rng = random.Random(0)
    for number in (signal.SIGKILL, signal.SIGINT):
        for log in prepared.glob("log/train.*.2.log"):
            log.unlink()
        trainer = start("train", *TWO_JOBS, prepared, process_group=0)
        wait_until(lambda: any("Device" in text_of(log) for log in prepared.glob("log/train.*.2.log")), trainer)
        time.sleep(rng.uniform(0, 0.05))
        (os.killpg if number == signal.SIGINT else os.kill)(trainer.pid, number)  # a terminal signals the group
        assert "Traceback" not in trainer.communicate(timeout=60)[0]
        assert trainer.returncode
    rnnlm("train", prepared)
    assert models(prepared) == models(undisturbed)


@pytest.mark.parametrize("name", ["2.1.state", "2.2.raw", "feat_embedding.2.mat"])
def test_a_full_disk_stops_the_run_and_loses_nothing(prepared, undisturbed, in_this_process, monkeypatch, name):
    real, is_full = os.fsync, False

    def fsync(descriptor):
        nonlocal is_full
        is_full |= f"/.{name}." in str(Path(f"/proc/self/fd/{descriptor}").readlink()) and (prepared / "1.raw").exists()
        if is_full:
            os.ftruncate(os.open(f"/proc/self/fd/{descriptor}", os.O_WRONLY), 10)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    result = invoke("train", *TWO_JOBS, prepared)
    assert result.exit_code == 1 and "No space left" in result.stderr and "Traceback" not in result.stderr
    monkeypatch.setattr(os, "fsync", real)
    assert "(pass 0)" not in rnnlm("train", prepared)
    assert models(prepared) == models(undisturbed)


def test_a_jobs_damaged_model_is_not_taken_for_a_result(prepared, undisturbed, in_this_process, monkeypatch):
    real, victims = worker.write_typed_record, [prepared / "feat_embedding.1.2.mat"]

    def damaging(path, content, sync):
        real(path, content, sync=sync)
        if victims and victims[0].exists():
            victims[0].write_bytes(victims.pop().read_bytes()[:-4] + b"oops")

    monkeypatch.setattr(worker, "write_typed_record", damaging)
    assert "train.0.2.log: the job left no whole result" in invoke("train", *TWO_JOBS, prepared).stderr
    assert models(prepared) == models(undisturbed)


@pytest.mark.parametrize("damage", [b"\0" * 50, b"\xff{", b'{"iteration": 3}', b""])
def test_damaged_metrics_are_made_again_without_training(trained, trained_original, damage):
    lines = (trained / "metrics.jsonl").read_bytes().splitlines()
    lines[2], lines[5] = damage, lines[5].replace(b'"words": ', b'"words": "x", "y": ')
    (trained / "metrics.jsonl").write_bytes(b"\n".join(lines))
    assert "Training neural net" not in rnnlm("train", trained)
    for key in ("dev_perplexity", "checksums"):
        assert [line[key] for line in metrics(trained)] == [line[key] for line in metrics(trained_original)]


@pytest.mark.parametrize("harm", [float("nan"), 3.0])
def test_a_diverged_job_is_kept_out_of_the_average(prepared, in_this_process, monkeypatch, harm):
    real, calls, written = job.load_model, [], {}

    def spoilt_for_the_second_job(*arguments):
        calls.append(model := real(*arguments))
        if len(calls) == 2:
            model.table[::2, -1] += harm
        return model

    monkeypatch.setattr(job, "load_model", spoilt_for_the_second_job)
    monkeypatch.setattr(cleanup, "remove_job_files", lambda *_, **__: written.update(models(prepared)))
    assert "only jobs [1] were averaged" in invoke("train", *TWO_JOBS, "--stop-stage", 0, prepared).stderr
    assert written["1.raw"] == written["1.1.raw"]


def test_a_job_is_tried_as_often_as_asked(prepared, monkeypatch):
    tries = []
    monkeypatch.setattr(worker, "run", lambda task, log: tries.append(task) or 1)
    assert "this job failed" in refusal("train", "--max-retries", 3, prepared)
    assert len(tries) == 4


def test_a_lock_holds_only_while_its_process_lives(prepared):
    code = "import filelock, time\nwith filelock.FileLock('.lock'): print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", code], cwd=prepared, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        refused = refusal("train", prepared)
        holder.kill()
    assert "already running" in refused and (prepared / ".lock").exists()
    rnnlm("train", "--stop-stage", 0, prepared)


def test_files_that_show_late_are_waited_for(prepared, undisturbed, in_this_process, monkeypatch, tmp_path):
    real = local.run_logged

    def hiding_its_model(job):
        end = real(job)
        for path in prepared.glob("1.2.raw"):
            threading.Timer(0.5, path.rename(tmp_path / "hidden").rename, [path]).start()
        assert end is End.SUCCEEDED
        return end

    monkeypatch.setattr(local, "run_logged", hiding_its_model)
    monkeypatch.setattr(local.LocalLauncher, "is_queue", True)
    result = invoke("train", *TWO_JOBS, "--max-retries", 0, "--stop-stage", 0, prepared)
    assert result.exit_code == 0 and models(prepared)["1.raw"] == models(undisturbed)["1.raw"]


def test_a_job_on_another_machine_waits_for_its_files_and_ends_with_its_lease(tmp_path):
    (tmp_path / "sleeper.py").write_text(
        "import time\ndef run(task, log, is_remote):\n    print(task.read_text(), flush=True)\n    time.sleep(600)\n"
    )
    command = [sys.executable, "-m", "rnnlm.launch.remote", "sleeper", "task", "lease"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as remote:
        time.sleep(0.5)
        (tmp_path / "task").write_text("at last")
        (tmp_path / "lease").touch()
        assert remote.stdout.readline() == "at last\n"
        (tmp_path / "lease").unlink()
        assert remote.wait(60) == 1


def test_old_models_are_cleaned_up_once_they_take_much_room(prepared, tmp_path, monkeypatch):
    kept = copy(prepared, tmp_path / "kept")
    monkeypatch.setattr(cleanup, "_BYTES_BEFORE_CLEANING_UP", 1000)
    rnnlm("train", "--stop-stage", 4, prepared)
    rnnlm("train", "--stop-stage", 4, "--cleanup", "false", kept)
    assert sorted(path.stem for path in prepared.glob("*.raw")) == ["0", "3", "4", "5"]
    assert len(list(kept.glob("*.raw"))) == 6
