"""Running jobs on this machine: one in this process, several in joblib's workers, which last from call to call."""

import functools
import importlib
import os
import shlex
import threading
import time
import traceback

from rnnlm.launch.job import Job


class LocalLauncher:
    is_queue = False

    def run(self, jobs: list[Job]) -> list[bool]:
        if len(jobs) <= 1:
            return [_run_logged(job) for job in jobs]

        import joblib
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        try:
            parallel = joblib.Parallel(n_jobs=len(jobs), backend="loky", batch_size=1)
            return parallel(joblib.delayed(_run_in_worker)(job, os.getpid()) for job in jobs)
        except TerminatedWorkerError:
            return [False] * len(jobs)


@functools.cache
def _exit_with(parent: int) -> None:
    """Nothing tells a worker that its parent was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run_in_worker(job: Job, parent: int) -> bool:
    _exit_with(parent)
    return _run_logged(job)


def _run_logged(job: Job) -> bool:
    """The log is framed as `run.pl` frames it; Kaldi's cleanup looks for the last line."""
    start = time.monotonic()
    with job.log.open("w", encoding="utf-8", errors="replace", buffering=1) as log:
        log.write(f"# {shlex.join(job.command)}\n# Started at {time.ctime()}\n#\n")
        try:
            code = importlib.import_module(job.module).run(job.task, log)
        except Exception:
            traceback.print_exc(file=log)
            code = 1
        seconds = round(time.monotonic() - start)
        log.write(f"# Accounting: time={seconds} threads={job.threads}\n")
        log.write(f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds\n")
    return code == 0
