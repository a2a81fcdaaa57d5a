"""Local workers, with jobs that only say where they ran."""

import os
import signal
import subprocess
import sys

import pytest
import torch

from rnnlm.errors import RnnlmError
from rnnlm.launch.job import Job
from rnnlm.launch.local import LocalLauncher
from rnnlm.launch.supervision import Supervisor
from rnnlm.launch.workers import forked_map, interrupt_postponed

WHERE = """\
import os
def run(task, log):
    task.write_text(f"{os.getpid()} {os.environ.get('CUDA_VISIBLE_DEVICES')}")
    return 0
"""
# Every Python process that has this on its path lacks what Windows lacks, or has in another sense.
WITHOUT_POSIX = """\
import os
del os.setpgid, os.setsid, os.killpg, os.getppid, os.symlink
"""
POOLS = {
    "parallel": "pool = workers.parallel().__enter__(); pool(joblib.delayed(os.getpid)() for _ in range(4))",
    "forked_map": "pool = workers.forked_map(abs, 2); pool.__enter__()",
    "single_worker": "pool = workers.single_worker({}); pool.submit(os.getpid).result()",
}


@pytest.fixture
def without_posix(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(WITHOUT_POSIX)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def test_a_worker_keeps_one_gpu_and_the_trainer_takes_none(without_posix, tmp_path, monkeypatch):
    (tmp_path / "where.py").write_text(WHERE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,GPU-abc")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(LocalLauncher, "capacity", lambda self, threads: 2)
    launcher = LocalLauncher(has_parallel_jobs=True)
    try:
        for iteration, num_jobs in enumerate([1, 2, 1, 3, 2]):
            tasks = [tmp_path / f"{iteration}.{number}.task" for number in range(num_jobs)]
            jobs = [Job("where", task, task.with_suffix(".log"), task.with_suffix(".lease"), 1, True) for task in tasks]
            assert not Supervisor(launcher, 0, None).run(jobs, lambda job: job.task.exists(), print)
    finally:
        launcher.close()
    places = {tuple(task.read_text().split()) for task in tmp_path.glob("*.task")}
    assert sorted(gpu for _, gpu in places) == ["5", "GPU-abc"]
    assert str(os.getpid()) not in dict(places)


@pytest.mark.parametrize("pool", POOLS)
def test_workers_end_with_a_command_that_is_killed(without_posix, pool):
    code = (
        f"import os, time, joblib\nfrom rnnlm.launch import workers\n{POOLS[pool]}\nprint(flush=True)\ntime.sleep(600)"
    )
    command = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert command.stdout.readline() == b"\n"
    command.kill()
    # The pipe stays open for as long as any worker lives. Left alone, joblib's wait five minutes for more work.
    assert command.communicate(timeout=60)[0] == b""


def test_ctrl_c_waits_until_a_worker_has_been_started():
    earlier, steps = signal.signal(signal.SIGINT, signal.default_int_handler), []
    try:
        with pytest.raises(KeyboardInterrupt), interrupt_postponed():
            signal.raise_signal(signal.SIGINT)
            steps.append("started")
        assert steps == ["started"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_forked_workers_answer_in_order_and_read_only_a_little_ahead():
    items = iter(range(100))
    with forked_map(lambda item: (item, os.getpid()), 2) as mapped:
        results = mapped(items)
        assert next(results)[0] == 0 and next(items) < 10
        numbers, processes = zip(*results)
    assert list(numbers) == sorted(numbers) and len(numbers) == 98 and os.getpid() not in processes


def test_a_forked_worker_that_dies_is_reported():
    with pytest.raises(RnnlmError, match="was killed"), forked_map(os._exit, 2) as mapped:
        list(mapped([1]))
