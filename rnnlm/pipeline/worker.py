"""The program of every job: do what a task file says, and leave the result beside it."""

import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import torch

from rnnlm.egs.stream import Reading
from rnnlm.errors import RnnlmError
from rnnlm.model.device import choose_device, describe_device, job_settings, training_settings
from rnnlm.model.storage import load_model
from rnnlm.scoring.perplexity import evaluate, fixed_subset
from rnnlm.scoring.scorer import Scorer
from rnnlm.text.splits import read_split
from rnnlm.training.job import TrainingJob, run_training_job
from rnnlm.workdir.inputs import load_vocabulary
from rnnlm.workdir.layout import WorkDir
from rnnlm.workdir.options import train_options
from rnnlm.workdir.records import read_record, write_record


def _train(work: WorkDir, task: dict[str, Any], device: torch.device, log: TextIO) -> dict[str, Any]:
    job = TrainingJob(**task["job"] | {"reading": Reading(**task["job"]["reading"])})
    log.write(f"Split {job.reading.split}, passes {job.reading.start:g} to {job.reading.end:g}, rate {job.rate:g}\n")
    say = partial(print, file=log, flush=True)
    with training_settings(device, task["deterministic"]):
        objective, words, is_finite = run_training_job(work, train_options(task["settings"]), job, device, say)
    return {"objective": asdict(objective), "words": words, "diverged": not is_finite}


def _evaluate(work: WorkDir, task: dict[str, Any], device: torch.device, log: TextIO) -> dict[str, Any]:
    vocabulary = load_vocabulary(work)
    scorer = Scorer(load_model(work, task["model"]), vocabulary.special, device)
    evaluation = evaluate(scorer, fixed_subset(read_split(work.splits.dev, vocabulary), task["max_dev_words"]))
    objective = evaluation.objective
    log.write(
        f"{objective.overall_line()}\n{(objective.numerator + objective.bounded_denominator) / objective.weight:g}\n"
    )
    return evaluation.summary()


def run(task_path: Path, log: TextIO) -> int:
    try:
        if (task := read_record(task_path)) is None:
            raise RnnlmError(f"{task_path}: there is no such task; jobs are started by rnnlm train.")
        work = WorkDir.of_task(task_path)
        with job_settings(task["threads"]):
            device = choose_device(task["gpu"] != "no", task.get("job", {}).get("number", 1))
            if task["gpu"] == "yes" and device.type == "cpu":
                log.write("WARNING: a GPU was asked for but none was found, so this job uses the CPU.\n")
            log.write(f"Device: {describe_device(device)}; torch {torch.__version__}, numpy {np.__version__}\n")
            result = (_train if "job" in task else _evaluate)(work, task, device, log)
            write_record(work.task_result(task_path), {"task": task, "device": describe_device(device)} | result)
    except RnnlmError as error:
        log.write(f"Error: {error}\n")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(run(Path(sys.argv[1]), sys.stderr))
