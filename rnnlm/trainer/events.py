"""What the trainer tells its caller as a run goes on. The command prints these, and the library logs them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rnnlm.report.records import Report
from rnnlm.report.tables import format_perplexity, per_word_and_unit
from rnnlm.report.text import summary_lines
from rnnlm.trainer.plan import Stage
from rnnlm.trainer.status import Status
from rnnlm.trainer.status_table import status_lines
from rnnlm.workdir.records import Metrics


@dataclass(frozen=True)
class Planned:
    num_iterations: int
    stages_ahead: list[Stage]  # those that this call will train
    has_word_units: bool

    def __str__(self) -> str:
        return f"will train for {self.num_iterations} iterations"


@dataclass(frozen=True)
class IterationStarted:
    stage: Stage
    logs: list[Path]  # of its jobs, which report their progress there

    def __str__(self) -> str:
        return f"Training neural net (pass {self.stage.number})"


@dataclass(frozen=True)
class IterationFinished:
    stage: Stage
    num_iterations: int
    words: int  # of this iteration alone
    metrics: Metrics
    has_word_units: bool

    def __str__(self) -> str:
        metrics = self.metrics
        train, dev = format_perplexity(metrics.train_perplexity), format_perplexity(metrics.dev_perplexity)
        if not self.has_word_units:
            train, dev = f"{train} per unit", per_word_and_unit(metrics.dev_perplexity, metrics.dev_unit_perplexity)
        return f"Model {metrics.iteration}/{self.num_iterations}: train perplexity {train}, dev {dev}"


@dataclass(frozen=True)
class Paused:
    """At `--stop-stage`."""

    num_done: int

    def __str__(self) -> str:
        return f"stopped with {self.num_done} iterations done; run again to continue."


@dataclass(frozen=True)
class StoppedEarly:
    patience: int

    def __str__(self) -> str:
        return f"stopping early, since the last {self.patience} iterations gave no better model."


@dataclass(frozen=True)
class BestChosen:
    iteration: int
    num_iterations: int

    def __str__(self) -> str:
        return f"best iteration (out of {self.num_iterations}) was {self.iteration}, linking it to final iteration."


@dataclass(frozen=True)
class FinalEvaluated:
    metrics: Metrics  # on all of dev
    has_word_units: bool

    def __str__(self) -> str:
        train, dev = format_perplexity(self.metrics.train_perplexity), format_perplexity(self.metrics.dev_perplexity)
        if self.has_word_units:
            return f"train/dev perplexity was {train} / {dev}."
        dev_per_unit = format_perplexity(self.metrics.dev_unit_perplexity)
        return f"train/dev perplexity was {train} / {dev_per_unit} per unit, and dev {dev} per word."


@dataclass(frozen=True)
class Reported:
    report: Report
    page: Path

    def __str__(self) -> str:
        return "\n".join([*summary_lines(self.report), f"The whole report is {self.page}"])


@dataclass(frozen=True)
class PlanShown:
    """All that comes of `--dry-run`."""

    status: Status

    def __str__(self) -> str:
        return "\n".join(status_lines(self.status))


Event = (
    Planned
    | IterationStarted
    | IterationFinished
    | Paused
    | StoppedEarly
    | BestChosen
    | FinalEvaluated
    | Reported
    | PlanShown
)
Listener = Callable[[Event], None]
