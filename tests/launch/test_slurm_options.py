"""What Slurm's commands are asked, for the clusters and resources that a Slurm of one node does not have."""

import os

import pytest

from rnnlm.launch.job import End, Job
from rnnlm.launch.sbatch_options import SbatchOptions
from rnnlm.launch.slurm import SlurmLauncher


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ("", "--gres=gpu:1"),
        ("--gres tmp:10G", "--gres=tmp:10G,gpu:1"),
        ("--gres=gpu_mem:4", "--gres=gpu_mem:4,gpu:1"),
        ("--gres=tmp:10G,gpu:a100:2", ""),
        ("--gres gpu", ""),
        ("--gres=shard:1", ""),
        ("-G2", ""),
        ("--gpus-per-socket 1", ""),
        ("--tres-per-task=cpu=2,gres/gpu=1", ""),
    ],
)
def test_a_gpu_is_asked_for_unless_the_user_has_and_other_resources_stay(given, added):
    options = SbatchOptions.parse(given.split())
    assert options.with_a_gpu() == [*given.split(), *added.split()]
    assert options.names_gpus == (not added)


def test_sbatchs_variables_count_as_its_options_do(monkeypatch):
    monkeypatch.setenv("SBATCH_GRES", "tmp:1G")
    monkeypatch.setenv("SBATCH_PARTITION", "a,b")
    options = SbatchOptions.parse([])
    assert options.with_a_gpu() == ["--gres=tmp:1G,gpu:1"] and options.partitions == ["a", "b"]


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Puts a command on PATH that notes its arguments in `calls` and then runs some shell."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def define(program, script):
        (tmp_path / program).write_text(f'#!/bin/sh\necho "{program} $*" >>"{tmp_path}/calls"\n{script}\n')
        (tmp_path / program).chmod(0o755)

    define("sbatch", "echo '71;far'")
    define("scancel", "")
    return define


@pytest.mark.parametrize(
    ("squeue", "end"),
    [
        ("echo 'CLUSTER: far'; echo '71 RUNNING'", None),
        ("echo 'CLUSTER: far'; echo '71 TIMEOUT'", End.FAILED),
        ("echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1", None),
        ("echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1", End.SUCCEEDED),
    ],
)
def test_a_job_is_asked_for_by_id_and_cancelled_on_its_own_cluster(answer, tmp_path, squeue, end):
    answer("squeue", squeue)
    launcher = SlurmLauncher(["-M", "near,far"])
    job = Job("module", tmp_path / "task", tmp_path / "log", tmp_path / "lease", threads=1, gpu=False)
    launcher.start(job, must_be_apart=True)
    assert launcher.poll(job) is end
    launcher.stop(job)
    launcher.close()
    calls = (tmp_path / "calls").read_text().splitlines()
    assert {"squeue", "--all", "--jobs=71", "--clusters=far"} <= set(calls[1].split())
    assert ("scancel --clusters=far 71" in calls) == (end is None)
    assert any(call.startswith("scancel --name=rnnlm-") and call.endswith("--clusters=far") for call in calls)


@pytest.mark.parametrize(("options", "has_gpus"), [("", False), ("-p fast", True), ("--gres tmp:1G", False)])
def test_only_a_partition_with_gpus_is_asked_for_one(answer, options, has_gpus):
    answer("sinfo", "echo 'main* tmp:100G,nogpu:1'; echo 'fast tmp:1G,gpu:a100:4(S:0-1)'")
    launcher = SlurmLauncher(options.split())
    assert launcher.may_have_gpus() == has_gpus
    launcher.close()
