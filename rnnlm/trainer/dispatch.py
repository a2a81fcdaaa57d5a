"""Handing training and evaluation to a launcher as task files, and collecting the results."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joblib

from rnnlm.errors import RnnlmError
from rnnlm.formats.job_log import log_tail
from rnnlm.launch.job import Job, Launcher
from rnnlm.launch.supervision import Supervisor
from rnnlm.options.declaration import Settings
from rnnlm.options.training import TrainOptions
from rnnlm.training.job import TrainingJob
from rnnlm.workdir.layout import ModelName, WorkDir
from rnnlm.workdir.records import are_intact, checksums, read_record, write_record

_log = logging.getLogger(__name__)
_WORKER = "rnnlm.trainer.worker"
Result = dict[str, Any]


class Dispatcher:
    def __init__(self, work: WorkDir, options: TrainOptions, launcher: Launcher) -> None:
        self._work, self._options, self._launcher = work, options, launcher
        self._supervisor = Supervisor(launcher, options.max_retries, options.job_timeout)
        self._may_have_gpus = launcher.may_have_gpus()
        self._has_warned_of_cpu = False

    def threads(self, num_jobs: int) -> int:
        launcher = self._launcher
        share = joblib.cpu_count() // (min(num_jobs, launcher.capacity(1)) * launcher.processes_per_job)
        if launcher.is_queue:
            share = min(share, 2 * self._options.num_egs_threads // 3)
        return self._options.num_threads or max(1, share)

    def _gpu(self, choice: str) -> str:
        """ "yes", "no" or "optional". A queue must be asked for a GPU before a job can look for one."""
        if choice in ("false", "no") or (choice == "optional" and not self._may_have_gpus):
            return "no"
        return "optional" if choice == "optional" and not self._launcher.is_queue else "yes"

    def train(self, settings: Settings, jobs: list[TrainingJob], start_checksums: dict[str, str]) -> list[Result]:
        options = self._options
        common = {"settings": settings, "start": start_checksums, "gpu": self._gpu(options.use_gpu)}
        running = {"deterministic": options.deterministic, "grad_accum": options.grad_accum}
        logs = [self._work.train_log(job.iteration, job.number) for job in jobs]
        return self._run({log: {"job": asdict(job)} | common | running for log, job in zip(logs, jobs)})

    def evaluate(self, model: ModelName, max_dev_words: int, in_depth: bool = False) -> Result:
        options, work, log = self._options, self._work, self._work.dev_log(model)
        gpu = self._gpu(options.use_gpu_for_diagnostics or ("no" if self._launcher.is_queue else options.use_gpu))
        start = checksums([work.network(model), work.embedding(model)])
        self._forget(log)
        task = {"model": model, "start": start, "max_dev_words": max_dev_words, "in_depth": in_depth, "gpu": gpu}
        (result,) = self._run({log: task})
        self._forget(log)
        return result

    def _forget(self, log: Path) -> None:
        task = self._work.task(log)
        self._work.task_result(task).unlink(missing_ok=True)
        task.unlink(missing_ok=True)

    def _result(self, log: Path, task: dict[str, Any]) -> Result | None:
        """Only if it answers this very task, and the files that the job wrote are here and whole."""
        try:
            result = read_record(self._work.task_result(self._work.task(log)))
        except RnnlmError:
            return None
        return result if result and result["task"] == task and are_intact(self._work.path, result["files"]) else None

    def _run(self, tasks: dict[Path, dict[str, Any]]) -> list[Result]:
        """Tasks by log. Those that an interrupted run finished are not run again."""
        work, threads = self._work, self.threads(len(tasks))
        tasks = {log: json.loads(json.dumps(task | {"threads": threads})) for log, task in tasks.items()}
        results = {log: self._result(log, task) for log, task in tasks.items()}
        work.logs.mkdir(exist_ok=True)
        jobs = []
        for log, task in tasks.items():
            if results[log] is None:
                write_record(path := work.task(log), task)
                jobs.append(
                    Job(_WORKER, path, log, work.task_lease(path), threads, task["gpu"] == "yes", "job" in task)
                )

        def has_result(job: Job) -> bool:
            results[job.log] = self._result(job.log, tasks[job.log])
            return results[job.log] is not None

        def keep_log(job: Job) -> None:
            if job.log.exists():
                job.log.replace(work.failed_log(job.log))

        for job in self._supervisor.run(jobs, has_result, keep_log):
            if tail := log_tail(job.log):
                _log.info("The end of %s:\n%s", job.log, tail)
            raise RnnlmError(
                f"{job.log}: this job failed or was killed; put the cause right and run again to continue."
            )
        for log, result in results.items():
            if (
                result
                and tasks[log]["gpu"] == "yes"
                and result["device"].startswith("cpu")
                and not self._has_warned_of_cpu
            ):
                self._has_warned_of_cpu = True
                _log.warning("%s: the job found no GPU and used the CPU; --use-gpu false stops asking for one.", log)
        return list(filter(None, results.values()))
