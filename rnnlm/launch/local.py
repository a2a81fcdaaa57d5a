"""Running jobs on this machine: a lone one in this process, others in workers, which last from job to job.

Only calls that Windows has too are used here.
"""

import importlib
import itertools
import os
import time
import traceback
from concurrent.futures import Future

from joblib.externals.loky import ProcessPoolExecutor

from rnnlm.cores import usable_cores
from rnnlm.launch.job import End, Job, Launcher
from rnnlm.launch.memory import keep_freed_memory
from rnnlm.launch.workers import interrupt_postponed, single_worker

_VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def _visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. Counting them takes no memory on any."""
    import torch  # not at the top: a worker loads this module before it can log anything

    count = torch.cuda.device_count()
    if _VISIBLE_GPUS in os.environ:
        return os.environ[_VISIBLE_GPUS].split(",")[:count]
    return [str(index) for index in range(count)]


class LocalLauncher(Launcher):
    """Each worker is a pool of its own, since one worker's death ends all the jobs of its pool.

    A process holds memory on every GPU that it has ever used, and in exclusive mode keeps others off it. So worker n
    sees only GPU n, counted round, and in a run with parallel jobs this process leaves the GPUs to the workers.
    """

    def __init__(self, has_parallel_jobs: bool = False) -> None:
        self._num_cores = usable_cores()
        self._gpus = _visible_gpus()
        self._leaves_gpus_to_workers = has_parallel_jobs and bool(self._gpus)
        self._workers: dict[int, ProcessPoolExecutor] = {}
        self._running: dict[Job, tuple[int, Future[End]]] = {}  # with the number of the worker
        self._ended: dict[Job, End] = {}

    def capacity(self, threads: int) -> int:
        return max(1, self._num_cores // threads)

    def start(self, job: Job, must_be_apart: bool) -> None:
        if not (must_be_apart or self._leaves_gpus_to_workers):
            self._ended[job] = run_logged(job)
            return
        number = self._idle_worker()
        try:
            with interrupt_postponed():  # the first job starts the process
                self._running[job] = number, self._workers[number].submit(_run_in_worker, job)
        except RuntimeError:  # the worker died while it was idle
            self._end_worker(number)
            self._ended[job] = End.FAILED

    def poll(self, job: Job) -> End | None:
        if job in self._ended:
            return self._ended.pop(job)
        _, future = self._running[job]
        if not future.done():
            return None
        if future.exception():
            self.stop(job)
            return End.FAILED
        del self._running[job]
        return future.result()

    def stop(self, job: Job) -> None:
        self._ended.pop(job, None)
        if job in self._running:
            number, _ = self._running.pop(job)
            self._end_worker(number)

    def close(self) -> None:
        for number in list(self._workers):
            self._end_worker(number)

    def _idle_worker(self) -> int:
        """The lowest number that has no job. Its worker is started if need be."""
        busy = {number for number, _ in self._running.values()}
        number = next(number for number in itertools.count() if number not in busy)
        if number not in self._workers:
            environment = {_VISIBLE_GPUS: self._gpus[number % len(self._gpus)]} if self._gpus else {}
            self._workers[number] = single_worker(environment)
        return number

    def _end_worker(self, number: int) -> None:
        self._workers.pop(number).shutdown(kill_workers=True)


def _run_in_worker(job: Job) -> End:
    keep_freed_memory()
    return run_logged(job)


def run_logged(job: Job) -> End:
    """The log is framed as `run.pl` frames it; Kaldi's cleanup looks for the last line."""
    start = time.monotonic()
    with job.log.open("w", encoding="utf-8", errors="replace", buffering=1) as log:
        log.write(f"# {job.module} {job.task}\n# Started at {time.ctime()} in process {os.getpid()}\n")
        if os.environ.get(_VISIBLE_GPUS):
            log.write(f"# {_VISIBLE_GPUS}={os.environ[_VISIBLE_GPUS]}\n")
        log.write("#\n")
        try:
            code = importlib.import_module(job.module).run(job.task, log)
        except Exception:
            traceback.print_exc(file=log)
            code = 1
        seconds = round(time.monotonic() - start)
        log.write(f"# Accounting: time={seconds} threads={job.threads}\n")
        log.write(f"# Ended (code {code}) at {time.ctime()}, elapsed time {seconds} seconds\n")
    return End.FAILED if code else End.SUCCEEDED
