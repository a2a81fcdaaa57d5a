"""What the trainer asks of a job, and what the job answers. Each is a JSON file in `tasks/`."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from rnnlm.errors import RnnlmError
from rnnlm.formats.kaldi.job_log import Objective
from rnnlm.optimization.records import TrainingJob
from rnnlm.options.declaration import Settings
from rnnlm.report.records import Findings
from rnnlm.scoring.perplexity import PerplexityFigures
from rnnlm.workdir.layout import ModelName
from rnnlm.workdir.records import read_record
from rnnlm.workdir.typed_json import from_json


class GpuRequest(StrEnum):
    NONE = "no"
    IF_FOUND = "optional"
    WANTED = "yes"  # a queue is asked for one, and a job that finds none says so


@dataclass(frozen=True)
class TrainingTask:
    job: TrainingJob
    settings: Settings
    start: dict[str, str]  # checksums of the files of the model that it starts from, by name
    gpu: GpuRequest
    deterministic: bool
    grad_accum: int
    threads: int
    is_divisible: bool = False  # among torchrun's processes, if there are any

    @property
    def model(self) -> ModelName:
        return self.job.iteration


@dataclass(frozen=True)
class EvaluationTask:
    model: ModelName
    start: dict[str, str]  # checksums of the model's files, by name
    max_dev_words: int
    in_depth: bool  # whether to analyse the model for the report too
    gpu: GpuRequest
    threads: int


@dataclass(frozen=True)
class TrainingResult:
    task: TrainingTask
    device: str
    files: dict[str, str]  # checksums of those that the job wrote, by name
    objective: Objective
    words: int
    diverged: bool


@dataclass(frozen=True)
class EvaluationResult:
    task: EvaluationTask
    device: str
    files: dict[str, str]  # none
    figures: PerplexityFigures
    in_depth: Findings | None


Task = TrainingTask | EvaluationTask


def read_task(path: Path) -> Task:
    content = read_record(path)
    if content is None:
        raise RnnlmError(f"{path}: there is no such task; jobs are started by rnnlm train.")
    if "job" in content:
        return from_json(TrainingTask, content)
    return from_json(EvaluationTask, content)
