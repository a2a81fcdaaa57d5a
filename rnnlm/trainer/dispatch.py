"""Handing training and evaluation to a launcher as task files, and collecting the results."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from rnnlm.cores import usable_cores
from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.job_log import log_tail
from rnnlm.launch.job import Job, Launcher
from rnnlm.launch.supervision import Supervisor
from rnnlm.optimization.records import TrainingJob
from rnnlm.options.declaration import Settings
from rnnlm.options.training import TrainOptions
from rnnlm.scoring.network.backend import has_cuda_device
from rnnlm.trainer.tasks import (
    EvaluationResult,
    EvaluationTask,
    GpuRequest,
    Task,
    TrainingResult,
    TrainingTask,
)
from rnnlm.workdir.layout import ModelName, WorkDir
from rnnlm.workdir.records import are_intact, read_typed_record, write_typed_record

_log = logging.getLogger(__name__)
_WORKER = "rnnlm.trainer.worker"
Result = TypeVar("Result", TrainingResult, EvaluationResult)


class Dispatcher:
    def __init__(self, work: WorkDir, options: TrainOptions, launcher: Launcher) -> None:
        self._work, self._options, self._launcher = work, options, launcher
        self._supervisor = Supervisor(launcher, options.max_retries, options.job_timeout)
        self._may_have_gpus = launcher.may_have_gpus()
        self._num_cores = usable_cores()
        self._has_warned_of_cpu = False
        # Threads share a CPU's work with no exchange of gradients, and share the update too. So torchrun's other
        # processes take part only where they bring more hardware, or where each was given its threads.
        may_share_gpus = launcher.processes_per_job > 1 and self._gpu_request(options.use_gpu) is not GpuRequest.NONE
        self._divides_jobs = (
            launcher.spans_machines or options.num_threads is not None or (may_share_gpus and has_cuda_device())
        )

    def threads(self, num_jobs: int = 1, is_training: bool = False) -> int:
        """For each of that many jobs. Under torchrun, the other processes rest while the first merges and evaluates."""
        if self._options.num_threads:
            return self._options.num_threads
        launcher = self._launcher
        processes_per_job = launcher.processes_per_job if is_training and self._divides_jobs else 1
        num_processes = min(num_jobs, launcher.capacity(1)) * processes_per_job
        share = self._num_cores // num_processes
        if launcher.is_queue:
            share = min(share, 2 * self._options.num_egs_threads // 3)
        return max(1, share)

    def train(self, settings: Settings, jobs: list[TrainingJob], start: dict[str, str]) -> list[TrainingResult]:
        """`start` holds the checksums of the model that the jobs start from."""
        options, threads = self._options, self.threads(len(jobs), is_training=True)
        gpu = self._gpu_request(options.use_gpu)
        tasks = {
            self._work.train_log(job.iteration, job.number): TrainingTask(
                job, settings, start, gpu, options.deterministic, options.grad_accum, threads, self._divides_jobs
            )
            for job in jobs
        }
        return self._run(tasks, TrainingResult)

    def evaluate(
        self, model: ModelName, checksums: dict[str, str], max_dev_words: int, in_depth: bool = False
    ) -> EvaluationResult:
        """`checksums` are those of the model's files, by which a job on another machine knows that they have come."""
        task = EvaluationTask(model, checksums, max_dev_words, in_depth, self.gpu_for_evaluation, self.threads())
        log = self._work.dev_log(model)
        self._delete_task(log)  # an old result may be of another dev set
        (result,) = self._run({log: task}, EvaluationResult)
        self._delete_task(log)
        return result

    @property
    def gpu_for_evaluation(self) -> GpuRequest:
        return self._gpu_request(self._options.use_gpu_for_diagnostics)

    def _gpu_request(self, use_gpu: str) -> GpuRequest:
        if use_gpu in ("false", "no"):
            return GpuRequest.NONE
        if use_gpu != "optional":
            return GpuRequest.WANTED
        if not self._may_have_gpus:
            return GpuRequest.NONE
        # A queue must be asked for a GPU before a job can look for one.
        return GpuRequest.WANTED if self._launcher.is_queue else GpuRequest.IF_FOUND

    def _delete_task(self, log: Path) -> None:
        task = self._work.task(log)
        self._work.task_result(task).unlink(missing_ok=True)
        task.unlink(missing_ok=True)

    def _run(self, tasks: Mapping[Path, Task], kind: type[Result]) -> list[Result]:
        """`tasks` are by log. Those that an interrupted run finished are not run again."""
        results: dict[Path, Result] = {}

        def collect_result(log: Path) -> bool:
            result = self._read_result(log, tasks[log], kind)
            if result:
                results[log] = result
            return result is not None

        self._work.logs.mkdir(exist_ok=True)
        jobs = [self._write_task(log, task) for log, task in tasks.items() if not collect_result(log)]
        failed = self._supervisor.run(jobs, lambda job: collect_result(job.log), self._keep_failed_log)
        if failed:
            raise _failure(failed[0].log)
        for log, result in results.items():
            self._warn_of_cpu(log, result)
        return [results[log] for log in tasks]

    def _write_task(self, log: Path, task: Task) -> Job:
        path = self._work.task(log)
        write_typed_record(path, task, sync=False)  # it is written anew whenever the job is started
        lease = self._work.task_lease(path)
        is_divisible = isinstance(task, TrainingTask) and task.is_divisible
        return Job(
            _WORKER, path, log, lease, task.threads, gpu=task.gpu is GpuRequest.WANTED, is_divisible=is_divisible
        )

    def _read_result(self, log: Path, task: Task, kind: type[Result]) -> Result | None:
        """Only if it answers this very task, and the files that the job wrote are here and whole."""
        try:
            result = read_typed_record(self._work.task_result(self._work.task(log)), kind)
        except RnnlmError:
            return None
        if result and result.task == task and are_intact(self._work.path, result.files):
            return result
        return None

    def _keep_failed_log(self, job: Job) -> None:
        if job.log.exists():
            job.log.replace(self._work.failed_log(job.log))

    def _warn_of_cpu(self, log: Path, result: TrainingResult | EvaluationResult) -> None:
        if not result.device.startswith("cpu") or self._has_warned_of_cpu:
            return
        if result.task.gpu is GpuRequest.WANTED:
            self._has_warned_of_cpu = True
            _log.warning("%s: the job found no GPU and used the CPU; --use-gpu false stops asking for one.", log)
        elif isinstance(result, TrainingResult) and self._options.use_gpu == "optional" and has_cuda_device():
            self._has_warned_of_cpu = True
            _log.warning(
                "%s: NVIDIA's driver shows a GPU, but this torch cannot use it, so the CPU trains; install a CUDA "
                "build of torch that suits the driver, or prepare with --for-gpu false and give --use-gpu false.",
                log,
            )


def _failure(log: Path) -> RnnlmError:
    tail = log_tail(log)
    if tail:
        _log.info("The end of %s:\n%s", log, tail)
    return RnnlmError(f"{log}: this job failed or was killed; put the cause right and run again to continue.")
