"""All that a report says of one run. `report.json` holds these fields under these names."""

from dataclasses import dataclass
from typing import Any

Figures = dict[str, Any]


@dataclass(frozen=True)
class Iteration:
    iteration: int
    words: int
    seconds: float
    train_perplexity: float | None
    dev_perplexity: float | None
    learning_rate: float
    num_jobs: int
    words_per_second: float | None


@dataclass(frozen=True)
class RunReport:
    directory: str
    is_finished: bool
    best_iteration: int | None  # None for a model that was not trained here
    dev_perplexity: float | None  # of the best model, on all of dev
    dev: Figures | None  # as `rnnlm perplexity --json` prints them
    tests: dict[str, Figures]  # the same, by file
    iterations: list[Iteration]
    analysis: Figures | None  # None without a dev set
    model: Figures
    options: dict[str, str]
    machine: dict[str, str]
