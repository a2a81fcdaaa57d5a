"""The program of every job: do what a task file says, and leave the result beside it."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from rnnlm.errors import RnnlmError
from rnnlm.kernels import library
from rnnlm.launch.remote import wait_for_files
from rnnlm.model.device import choose_device, describe_device, training_settings
from rnnlm.optimization.job import run_training_job
from rnnlm.optimization.process_group import ProcessGroup
from rnnlm.optimization.team import team_of
from rnnlm.options.training import train_options
from rnnlm.report.analysis import evaluate_split, findings_from_scores
from rnnlm.scoring.network.model import Network
from rnnlm.scoring.network.scorer import Scores
from rnnlm.scoring.perplexity import fixed_subset
from rnnlm.text.splits import Split, read_split
from rnnlm.trainer.tasks import (
    EvaluationResult,
    EvaluationTask,
    GpuRequest,
    Task,
    TrainingResult,
    TrainingTask,
    read_task,
)
from rnnlm.workdir.inputs import load_vocabulary, read_cached
from rnnlm.workdir.layout import WorkDir, job_model
from rnnlm.workdir.records import are_intact, checksums, write_typed_record

_SECONDS_BETWEEN_SIGNS_OF_LIFE = 1


class _LastScores:
    """The final model is often the one that was evaluated last, and on the same words."""

    def __init__(self) -> None:
        self._last: tuple[Split, list[str], Scores] | None = None

    def of(self, work: WorkDir, task: EvaluationTask, dev: Split, score: Callable[[], Scores]) -> Scores:
        key = [task.start[work.network(task.model).name], task.start[work.embedding(task.model).name], task.gpu]
        if self._last:
            last_dev, last_key, scores = self._last
            if last_dev is dev and last_key == key:
                return scores
        self._last = dev, key, score()
        return self._last[2]


_LAST_SCORES = _LastScores()


def run(task_path: Path, log: TextIO, is_remote: bool = False) -> int:
    """Returns the job's exit status."""
    try:
        task, work = read_task(task_path), WorkDir.of_task(task_path)
        if is_remote:
            _wait_for_model(work, task)
        result = _train(work, task, log) if isinstance(task, TrainingTask) else _evaluate(work, task, log)
        if result:
            write_typed_record(work.task_result(task_path), result, sync=False)  # if it is lost, the job is run again
    except RnnlmError as error:
        _write_line(log, f"Error: {error}")
        return 1
    return 0


def _write_line(log: TextIO, line: str) -> None:
    log.write(f"{line}\n")
    log.flush()


def _wait_for_model(work: WorkDir, task: Task) -> None:
    """On another machine the model may not be there yet, or an earlier one of the same name may still show."""
    if not wait_for_files(work.path, lambda: are_intact(work.path, task.start)):
        raise RnnlmError(f"{work.network(task.model)}: this model is missing or has changed; run rnnlm train again.")


def _device(task: Task, turn: int, log: TextIO) -> torch.device:
    device = choose_device(task.gpu is not GpuRequest.NONE, turn)
    if task.gpu is GpuRequest.WANTED and device.type == "cpu":
        _write_line(log, "WARNING: a GPU was asked for but none was found, so this job uses the CPU.")
    _write_line(
        log, f"Device: {describe_device(device, task.threads)}; torch {torch.__version__}, numpy {np.__version__}"
    )
    return device


def _train(work: WorkDir, task: TrainingTask, log: TextIO) -> TrainingResult | None:
    """Of the processes that share a job, only the first has a result."""
    job, group = task.job, ProcessGroup.current(task.grad_accum, task.is_divisible)
    turn = int(os.environ.get("LOCAL_RANK", "0")) if group.size > 1 else job.number - 1
    device = _device(task, turn, log)
    for shard in job.shards:
        _write_line(log, f"Split {shard.split}, passes {shard.start:g} to {shard.end:g}, rate {job.rate:g}")
    if group.size > 1:
        _write_line(log, f"Each minibatch is shared by {group.size} processes.")
    options = train_options(task.settings)
    with training_settings(device, task.deterministic), team_of(task.threads) as team:
        result = run_training_job(work, options, job, device, group, team, lambda line: _write_line(log, line))
    if group.rank > 0:
        return None
    written = [] if result.diverged else work.files_of_model(job_model(job.iteration + 1, job.number))
    return TrainingResult(
        task, describe_device(device, task.threads), checksums(written), result.objective, result.words, result.diverged
    )


def _evaluate(work: WorkDir, task: EvaluationTask, log: TextIO) -> EvaluationResult:
    reported_at = time.monotonic()

    def show_life(words: int) -> None:
        """A job whose log stays silent is taken to have hung."""
        nonlocal reported_at
        if time.monotonic() > reported_at + _SECONDS_BETWEEN_SIGNS_OF_LIFE:
            _write_line(log, f"Scored {words} words")
            reported_at = time.monotonic()

    device = _device(task, 0, log)
    if device.type == "cpu":
        library.load(may_compile=True)  # so that the first model is scored as the later ones are
    model = Network(work.path, use_gpu=device.type == "cuda", name=task.model)
    dev = fixed_subset(read_cached(read_split, work.splits.dev, load_vocabulary(work)), task.max_dev_words)
    with threadpool_limits(task.threads, user_api="blas"):  # A CPU scores with NumPy.
        score = partial(model.scorer.score, dev, normalize=True, bounded=True, on_progress=show_life)
        scores = _LAST_SCORES.of(work, task, dev, score)
        findings = findings_from_scores(work, task.model, model, dev, scores, show_life) if task.in_depth else None
    evaluation = evaluate_split(dev, scores, model.tokenizer)
    _write_line(log, evaluation.objective.overall_line())
    _write_line(log, f"{evaluation.objective.bounded_mean:g}")  # as Kaldi's program ends
    return EvaluationResult(task, describe_device(device, task.threads), {}, evaluation.figures(), findings)
