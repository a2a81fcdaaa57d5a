"""The figures of a report as rows of text, for the terminal and the page alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from rnnlm.options.declaration import flag
from rnnlm.report.advice import NOT_COMPARABLE
from rnnlm.report.records import NgramBaseline, Report, RunReport
from rnnlm.scoring.perplexity import PerplexityFigures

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


def short_names(runs: list[RunReport]) -> list[str]:
    """Their directories. Several are named without the folders that they all lie in."""
    if len(runs) == 1:
        return [runs[0].directory]
    paths = [PurePath(run.directory).parts for run in runs]
    while all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    return [str(PurePath(*parts)) for parts in paths]


def problems_by_remedy(report: Report) -> dict[str, list[str]]:
    """The warnings, so that each remedy is said once, and each problem once with the runs that have it."""
    names = dict(zip((run.directory for run in report.runs), short_names(report.runs)))
    runs_with: dict[tuple[str, str], list[str]] = {}
    for advice in report.warnings:
        named = runs_with.setdefault((advice.remedy, advice.problem), [])
        if len(report.runs) > 1 and advice.code != NOT_COMPARABLE:
            named.append(names[advice.directory])
    problems: dict[str, list[str]] = {}
    for (remedy, problem), named in runs_with.items():
        problems.setdefault(remedy, []).append(f"{', '.join(named)}: {problem}" if named else problem)
    return problems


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
    text = f"{best.iteration} of {len(run.iterations)}, after {best.words:,} {run.unit_name}s"
    if best.seconds:
        text += f" and {_format_duration(best.seconds)}"
    return text


def _percentage(share: float) -> str:
    return f"{100 * share:.2g}%"


def describe_ngram(ngram: NgramBaseline) -> str:
    text = "the same text" if ngram.share_of_text == 1 else f"{_percentage(ngram.share_of_text)} of the text"
    return f"{ngram.order}-gram of {text}"


def per_word_and_unit(per_word: float | None, per_unit: float | None) -> str:
    return f"{format_perplexity(per_word)} per word, {format_perplexity(per_unit)} per unit"


def _describe_perplexity(figures: PerplexityFigures | NgramBaseline, run: RunReport) -> str:
    if run.model.has_word_units:
        return format_perplexity(figures.perplexity)
    return per_word_and_unit(figures.perplexity, figures.unit_perplexity)


def result_column(run: RunReport) -> Column:
    column = {}
    if run.dev:
        column["dev perplexity"] = _describe_perplexity(run.dev, run)
    if run.analysis:
        ngram, mixed = run.analysis.ngram, format_perplexity(run.analysis.ngram.mixed_perplexity)
        column[describe_ngram(ngram)] = _describe_perplexity(ngram, run)
        column["the two mixed"] = mixed if run.model.has_word_units else f"{mixed} per word"
    for name, test in run.tests.items():
        column[f"perplexity of {name}"] = _describe_perplexity(test, run)
    return column | {"best model": describe_best_model(run)}


def comparison_column(run: RunReport) -> Column:
    """The few figures by which several runs are compared. Perplexities are per word, whatever the units."""
    column = {"dev": format_perplexity(run.dev_perplexity)}
    for name, test in run.tests.items():
        column[name] = format_perplexity(test.perplexity)
    if run.dev and not run.model.has_word_units:
        column["dev per unit"] = format_perplexity(run.dev.unit_perplexity)
    if run.analysis:
        ngram = run.analysis.ngram
        of_part = "" if ngram.share_of_text == 1 else f" of {_percentage(ngram.share_of_text)}"
        column["n-gram on dev"] = f"{format_perplexity(ngram.perplexity)} ({ngram.order}-gram{of_part})"
    column["parameters"] = f"{run.model.parameters:,}"
    if run.iterations and run.iterations[-1].seconds:
        column["training"] = _format_duration(run.iterations[-1].seconds)
    return column


def dev_column(run: RunReport) -> Column:
    if run.dev is None or run.analysis is None:
        return {}
    accuracy, overlap, rms = run.analysis.accuracy, run.analysis.overlap, run.dev.log_normalizer_rms
    accuracies = " / ".join(f"{share:.1%}" for share in (accuracy.top_1, accuracy.top_5, accuracy.top_10))
    column = {"dev words": f"{run.dev.words:,}"}
    if not run.model.has_word_units:
        column["dev units"] = f"{run.dev.units:,}"
    return column | {
        f"unknown {run.unit_name}s": f"{run.analysis.unknown_rate:.1%}",
        f"{run.unit_name} in the top 1 / 5 / 10": accuracies,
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
