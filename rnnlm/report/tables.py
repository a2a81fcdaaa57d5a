"""The figures of a report as rows of text, for the terminal and the page alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rnnlm.options.declaration import flag
from rnnlm.report.records import RunReport

_MACHINE_LABELS = {"trained_on": "trained on", "versions": "evaluated with", "hardware": "evaluated on"}

Column = dict[str, str]  # one run's cells, by the label of their row


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[str]  # one for each run

    @property
    def differs(self) -> bool:
        return len(set(self.cells)) > 1


def table_rows(runs: list[RunReport], column_of: Callable[[RunReport], Column]) -> list[Row]:
    columns = [column_of(run) for run in runs]
    labels = dict.fromkeys(label for column in columns for label in column)
    return [Row(label, [column.get(label, "-") for column in columns]) for label in labels]


def format_perplexity(perplexity: float | None) -> str:
    if perplexity is None or not math.isfinite(perplexity):
        return "-"
    return f"{perplexity:.1f}" if perplexity < 1e7 else f"{perplexity:.1e}"


def _format_duration(seconds: float) -> str:
    if seconds < 5 * 60:
        return f"{seconds:.0f} s"
    if seconds < 150 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def describe_best_model(run: RunReport) -> str:
    if run.best_iteration is None:
        return "the only one"
    best = run.iterations[run.best_iteration - 1]
    text = f"{best.iteration} of {len(run.iterations)}, after {best.words:,} words"
    if best.seconds:
        text += f" and {_format_duration(best.seconds)}"
    return text


def result_column(run: RunReport) -> Column:
    column = {"best model": describe_best_model(run), "dev perplexity": format_perplexity(run.dev_perplexity)}
    for name, test in run.tests.items():
        column[f"perplexity of {name}"] = format_perplexity(test.perplexity)
    return column


def dev_column(run: RunReport) -> Column:
    if run.dev is None or run.analysis is None:
        return {}
    accuracy, overlap, rms = run.analysis.accuracy, run.analysis.overlap, run.dev.log_normalizer_rms
    return {
        "dev words": f"{run.dev.words:,}",
        "unknown words": f"{run.analysis.unknown_rate:.1%}",
        "accuracy, top 1 / 5 / 10": f"{accuracy.top_1:.1%} / {accuracy.top_5:.1%} / {accuracy.top_10:.1%}",
        "rms of ln Z": f"{rms:.3f}" if math.isfinite(rms) else "-",
        "dev sentences also trained on": f"{overlap.in_training_text:,} of {overlap.sentences:,}",
    }


def model_column(run: RunReport) -> Column:
    model = run.model
    sizes = {
        "vocabulary": f"{model.vocabulary:,}",
        "dimension": f"{model.dimension:,}",
        "parameters": f"{model.parameters:,}",
    }
    return sizes | {_MACHINE_LABELS[key]: text for key, text in run.machine.items()}


def options_column(run: RunReport) -> Column:
    return {flag(name): text for name, text in run.options.items()}
