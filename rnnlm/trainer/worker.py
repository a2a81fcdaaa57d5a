"""The program of every job: do what a task file says, and leave the result beside it."""

import os
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import torch

from rnnlm.batches.stream import Shard
from rnnlm.errors import RnnlmError
from rnnlm.launch.remote import wait_for_files
from rnnlm.model.device import choose_device, describe_device, job_settings, training_settings
from rnnlm.options.training import train_options
from rnnlm.report.analysis import evaluate_in_depth
from rnnlm.scoring.perplexity import evaluation_of, fixed_subset
from rnnlm.scoring.text_scorer import TextScorer
from rnnlm.text.splits import read_split
from rnnlm.training.job import TrainingJob, run_training_job
from rnnlm.training.process_group import ProcessGroup
from rnnlm.workdir.layout import WorkDir, job_model
from rnnlm.workdir.records import are_intact, checksums, read_record, write_record

_SECONDS_BETWEEN_SIGNS_OF_LIFE = 1


def _train(
    work: WorkDir, task: dict[str, Any], device: torch.device, team: ProcessGroup, log: TextIO
) -> dict[str, Any]:
    job = TrainingJob(**task["job"] | {"reading": Shard(**task["job"]["reading"])})
    log.write(f"Split {job.reading.split}, passes {job.reading.start:g} to {job.reading.end:g}, rate {job.rate:g}\n")
    if team.size > 1:
        log.write(f"Each minibatch is shared by {team.size} processes.\n")
    say = partial(print, file=log, flush=True)
    with training_settings(device, task["deterministic"]):
        objective, words, is_healthy = run_training_job(work, train_options(task["settings"]), job, device, team, say)
    written = work.files_of_model(job_model(job.iteration + 1, job.number)) if is_healthy and not team.rank else []
    return {"objective": asdict(objective), "words": words, "diverged": not is_healthy, "files": checksums(written)}


def _evaluate(work: WorkDir, task: dict[str, Any], device: torch.device, log: TextIO) -> dict[str, Any]:
    reported_at = time.monotonic()

    def show_life(words: int) -> None:
        nonlocal reported_at
        if time.monotonic() > reported_at + _SECONDS_BETWEEN_SIGNS_OF_LIFE:
            print(f"Scored {words} words", file=log, flush=True)
            reported_at = time.monotonic()

    model = TextScorer(work.path, device.type == "cuda", name=task["model"])
    text = fixed_subset(read_split(work.splits.dev, model.tokenizer.vocabulary), task["max_dev_words"])
    scores = model.scorer.score(text, normalize=True, bounded=True, on_progress=show_life)
    evaluation = evaluation_of(text, scores)
    in_depth = evaluate_in_depth(work, model, show_life, (text, scores)) if task["in_depth"] else None
    objective = evaluation.objective
    log.write(
        f"{objective.overall_line()}\n{(objective.numerator + objective.bounded_denominator) / objective.weight:g}\n"
    )
    return evaluation.summary() | {"in_depth": in_depth, "files": {}}


def _wait_for_model(work: WorkDir, task: dict[str, Any]) -> None:
    """On another machine the model may not be there yet, or an earlier one of the same name may still show."""
    names = [path.name for path in work.files_of_model(task["job"]["iteration"] if "job" in task else task["model"])]
    expected = {name: task["start"][name] for name in names if name in task["start"]}
    if not wait_for_files(work.path, lambda: are_intact(work.path, expected)):
        raise RnnlmError(f"{work.path / names[0]}: this model is missing or has changed; run rnnlm train again.")


def run(task_path: Path, log: TextIO, is_remote: bool = False) -> int:
    try:
        if (task := read_record(task_path)) is None:
            raise RnnlmError(f"{task_path}: there is no such task; jobs are started by rnnlm train.")
        work = WorkDir.of_task(task_path)
        if is_remote:
            _wait_for_model(work, task)
        team = ProcessGroup.current(task["grad_accum"]) if "job" in task else ProcessGroup()
        turn = int(os.environ.get("LOCAL_RANK", "0")) if team.size > 1 else task.get("job", {}).get("number", 1) - 1
        with job_settings(task["threads"]):
            device = choose_device(task["gpu"] != "no", turn)
            if task["gpu"] == "yes" and device.type == "cpu":
                log.write("WARNING: a GPU was asked for but none was found, so this job uses the CPU.\n")
            log.write(f"Device: {describe_device(device)}; torch {torch.__version__}, numpy {np.__version__}\n")
            result = _train(work, task, device, team, log) if "job" in task else _evaluate(work, task, device, log)
            if not team.rank:
                write_record(work.task_result(task_path), {"task": task, "device": describe_device(device)} | result)
    except RnnlmError as error:
        log.write(f"Error: {error}\n")
        return 1
    return 0
