"""Local workers, with jobs that only say where they ran."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest
import torch

from rnnlm.errors import RnnlmError
from rnnlm.launch import workers
from rnnlm.launch.job import Job
from rnnlm.launch.local import LocalLauncher
from rnnlm.launch.supervision import Supervisor
from rnnlm.launch.workers import forked_map, interrupt_postponed, run_with_a_copy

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
    "run_with_a_copy": "workers.usable_cores = lambda: 2\n"
    "workers.run_with_a_copy(int, lambda: print(flush=True) or time.sleep(600))",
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


@pytest.fixture
def note_process(tmp_path, monkeypatch):
    """A task that leaves a file named by its process. It has two cores."""
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    return lambda: (tmp_path / str(os.getpid())).touch()


def processes(folder):
    return {int(path.name) for path in folder.iterdir()}


def test_a_copy_runs_at_the_same_time_and_is_waited_for(note_process, tmp_path):
    both_are_running = multiprocessing.Barrier(2, timeout=60)

    def other():
        both_are_running.wait()
        time.sleep(0.1)
        note_process()

    run_with_a_copy(both_are_running.wait, other)
    assert len(processes(tmp_path)) == 1 and os.getpid() not in processes(tmp_path)


def test_the_error_of_a_copy_is_raised_here_and_printed_nowhere(note_process, capfd):
    with pytest.raises(ZeroDivisionError):
        run_with_a_copy(note_process, lambda: 1 / 0)
    assert capfd.readouterr().err == ""


def test_a_copy_whose_end_is_not_known_counts_as_failed(note_process):
    earlier = signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # as some servers have it
    try:
        with pytest.raises(ZeroDivisionError):
            run_with_a_copy(note_process, lambda: 1 / 0)
    finally:
        signal.signal(signal.SIGCHLD, earlier)


def test_a_copy_is_stopped_by_an_error_here(note_process):
    earlier = multiprocessing.active_children()
    with pytest.raises(ZeroDivisionError):
        run_with_a_copy(lambda: 1 / 0, lambda: time.sleep(600))
    assert set(multiprocessing.active_children()) <= set(earlier)


def refuse_to_fork():
    raise OSError("Cannot allocate memory")


@pytest.mark.parametrize(
    "obstacle",
    [
        (workers, "usable_cores", lambda: 1),
        (sys, "platform", "darwin"),
        (multiprocessing.current_process(), "daemon", True),
        (os, "fork", refuse_to_fork),
    ],
    ids=lambda obstacle: obstacle[1],
)
def test_without_a_copy_the_task_is_run_here(note_process, tmp_path, monkeypatch, obstacle):
    with monkeypatch.context() as patch:
        patch.setattr(*obstacle)
        run_with_a_copy(int, note_process)
    assert processes(tmp_path) == {os.getpid()}
