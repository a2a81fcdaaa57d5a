"""Running jobs on this machine: a lone one in this process, others in joblib's workers, which last from job to job."""

import importlib
import os
import time
import traceback
from concurrent.futures import Future
from typing import Any

import joblib
from joblib.externals.loky import ProcessPoolExecutor

from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.orphans import exit_with_parent


class LocalLauncher(Launcher):
    """Each worker has a pool of its own, since one worker's death ends all the jobs of its pool."""

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._running: dict[Job, tuple[Any, Future[End]]] = {}
        self._ended: dict[Job, End] = {}

    def capacity(self, threads: int) -> int:
        return max(1, joblib.cpu_count() // threads)

    def start(self, job: Job, must_be_apart: bool) -> None:
        if not must_be_apart:
            self._ended[job] = run_logged(job)
            return
        pool = (
            self._idle.pop()
            if self._idle
            else ProcessPoolExecutor(1, initializer=_start_worker, initargs=[os.getpid()])
        )
        try:
            self._running[job] = pool, pool.submit(run_logged, job)
        except RuntimeError:  # the worker died while it was idle
            self._ended[job] = End.FAILED

    def poll(self, job: Job) -> End | None:
        if job in self._ended:
            return self._ended.pop(job)
        pool, future = self._running[job]
        if not future.done():
            return None
        if future.exception():
            self.stop(job)
            return End.FAILED
        del self._running[job]
        self._idle.append(pool)
        return future.result()

    def stop(self, job: Job) -> None:
        self._ended.pop(job, None)
        if job in self._running:
            self._running.pop(job)[0].shutdown(kill_workers=True)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().shutdown(kill_workers=True)


def _start_worker(parent: int) -> None:
    os.setpgid(0, 0)  # Ctrl-C is for the trainer, which then stops its workers without their tracebacks
    exit_with_parent(parent)


def run_logged(job: Job) -> End:
    """The log is framed as `run.pl` frames it; Kaldi's cleanup looks for the last line."""
    start = time.monotonic()
    with job.log.open("w", encoding="utf-8", errors="replace", buffering=1) as log:
        log.write(f"# {job.module} {job.task}\n# Started at {time.ctime()} in process {os.getpid()}\n#\n")
        try:
            code = importlib.import_module(job.module).run(job.task, log)
        except Exception:
            traceback.print_exc(file=log)
            code = 1
        seconds = round(time.monotonic() - start)
        log.write(f"# Accounting: time={seconds} threads={job.threads}\n")
        log.write(f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds\n")
    return End.FAILED if code else End.SUCCEEDED
