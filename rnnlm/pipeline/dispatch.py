"""Handing training and evaluation to a launcher as task files, and collecting the results."""

import json
import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joblib

from rnnlm.errors import RnnlmError
from rnnlm.launch.command import choose_launcher
from rnnlm.launch.job import Job
from rnnlm.training.job import TrainingJob
from rnnlm.workdir.declaration import Settings
from rnnlm.workdir.layout import ModelName, WorkDir, job_model
from rnnlm.workdir.logs import log_tail
from rnnlm.workdir.options import TrainOptions
from rnnlm.workdir.records import read_record, write_record

_log = logging.getLogger(__name__)
_WORKER = "rnnlm.pipeline.worker"
_SECONDS_FOR_LATE_FILES = 70  # NFS may take a minute to show a file that another machine wrote
Result = dict[str, Any]


class Dispatcher:
    def __init__(self, work: WorkDir, options: TrainOptions) -> None:
        self._work, self._options = work, options
        self._launcher = choose_launcher(options.cmd)
        self._has_warned_of_cpu = False

    def threads(self, num_jobs: int) -> int:
        share = joblib.cpu_count() // num_jobs
        if self._launcher.is_queue:
            share = min(share, 2 * self._options.num_egs_threads // 3)
        return self._options.num_threads or max(1, share)

    def _gpu(self, choice: str) -> str:
        """ "yes", "no" or "optional". The submitting machine cannot tell whether a queue has GPUs, so it asks."""
        if choice in ("false", "no"):
            return "no"
        return "optional" if choice == "optional" and not self._launcher.is_queue else "yes"

    def train(self, settings: Settings, jobs: list[TrainingJob], start_checksums: dict[str, str]) -> list[Result]:
        work = self._work
        common: dict[str, Any] = {
            "settings": settings,
            "start": start_checksums,
            "gpu": self._gpu(self._options.use_gpu),
        }
        common["deterministic"] = self._options.deterministic
        tasks = {}
        for job in jobs:
            log, name = work.train_log(job.iteration, job.number), job_model(job.iteration + 1, job.number)
            tasks[log] = common | {"job": asdict(job)}
            if not (work.has_model(name) and work.optimizer_state(name).exists()):
                work.task_result(work.task(log)).unlink(missing_ok=True)
        return self._run(tasks)

    def evaluate(self, model: ModelName, max_dev_words: int) -> Result:
        options, log = self._options, self._work.dev_log(model)
        gpu = self._gpu(options.use_gpu_for_diagnostics or ("no" if self._launcher.is_queue else options.use_gpu))
        self._forget(log)
        (result,) = self._run({log: {"model": model, "max_dev_words": max_dev_words, "gpu": gpu}})
        self._forget(log)
        return result

    def _forget(self, log: Path) -> None:
        task = self._work.task(log)
        self._work.task_result(task).unlink(missing_ok=True)
        task.unlink(missing_ok=True)

    def _result(self, log: Path, task: dict[str, Any]) -> Result | None:
        result = read_record(self._work.task_result(self._work.task(log)))
        return result if result and result["task"] == task else None

    def _run(self, tasks: dict[Path, dict[str, Any]]) -> list[Result]:
        """Tasks by log. Those that an interrupted run finished are not run again."""
        threads = self.threads(len(tasks))
        tasks = {log: json.loads(json.dumps(task | {"threads": threads})) for log, task in tasks.items()}
        self._work.logs.mkdir(exist_ok=True)
        jobs = []
        for log, task in tasks.items():
            if self._result(log, task) is None:
                write_record(self._work.task(log), task)
                log.unlink(missing_ok=True)
                jobs.append(Job(_WORKER, self._work.task(log), log, threads, task["gpu"] == "yes"))
        succeeded = dict(zip((job.log for job in jobs), self._launcher.run(jobs)))
        return [self._collect(log, task, succeeded.get(log, True)) for log, task in tasks.items()]

    def _collect(self, log: Path, task: dict[str, Any], succeeded: bool) -> Result:
        deadline = time.monotonic() + (_SECONDS_FOR_LATE_FILES if succeeded and self._launcher.is_queue else 0)
        while (result := self._result(log, task)) is None and time.monotonic() < deadline:
            time.sleep(0.5)
        if result is None:
            if tail := log_tail(log):
                _log.info("The end of %s:\n%s", log, tail)
            raise RnnlmError(f"{log}: this job failed or was killed; put the cause right and run again to continue.")
        if task["gpu"] == "yes" and result["device"].startswith("cpu") and not self._has_warned_of_cpu:
            self._has_warned_of_cpu = True
            _log.warning("%s: the job found no GPU and used the CPU; --use-gpu false stops asking for one.", log)
        return result
