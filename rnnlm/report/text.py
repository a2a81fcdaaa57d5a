"""Reports in plain text."""

import math
import textwrap
from collections.abc import Callable

from rnnlm.formats.table import table_lines
from rnnlm.report.advice import Advice
from rnnlm.report.run import RunReport
from rnnlm.workdir.records import Metrics


def figure(perplexity: float | None) -> str:
    return "-" if perplexity is None else f"{perplexity:.1f}" if perplexity < 1e7 else f"{perplexity:.1e}"


def kaldi_report_lines(metrics: list[Metrics]) -> list[str]:
    """Kaldi's `report.txt`: the mean log-probability of a word, for each model."""

    def objectives(perplexities: list[float | None]) -> str:
        return "".join(f"{-math.log(perplexity) if perplexity else math.nan:.2f} " for perplexity in perplexities)

    return [
        "Train objf: " + objectives([record.train_perplexity for record in metrics]),
        "Dev objf:   " + objectives([record.dev_perplexity for record in metrics]),
    ]


def _duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 300
        else f"{seconds / 60:.0f} min"
        if seconds < 9000
        else f"{seconds / 3600:.1f} h"
    )


def best_model_text(run: RunReport) -> str:
    if run.best_iteration is None:
        return "the only one"
    best = run.iterations[run.best_iteration - 1]
    time = f" and {_duration(best.seconds)}" if best.seconds else ""
    return f"{best.iteration} of {len(run.iterations)}, after {best.words:,} words{time}"


def _answer_rows(run: RunReport) -> dict[str, str]:
    tests = {f"perplexity of {name}": figure(test["perplexity"]) for name, test in run.tests.items()}
    return {"best model": best_model_text(run), "dev perplexity": figure(run.dev_perplexity)} | tests


def dev_rows(run: RunReport) -> dict[str, str]:
    if not (run.dev and run.analysis):
        return {}
    accuracy, overlap = run.analysis["accuracy"], run.analysis["overlap"]
    return {
        "dev words": f"{run.dev['words']:,}",
        "unknown words": f"{run.analysis['unknown_rate']:.1%}",
        "accuracy, top 1 / 5 / 10": " / ".join(f"{accuracy[f'top_{n}']:.1%}" for n in (1, 5, 10)),
        "rms of ln Z": "-" if (rms := run.dev["log_normalizer_rms"]) is None else f"{rms:.3f}",
        "dev sentences also trained on": f"{overlap['in_training_text']:,} of {overlap['sentences']:,}",
    }


def labelled_rows(runs: list[RunReport], rows_of: Callable[[RunReport], dict[str, str]]) -> list[list[str]]:
    """Each row has its label, then a cell for each run."""
    columns = list(map(rows_of, runs))
    labels = dict.fromkeys(label for column in columns for label in column)
    return [[label, *(column.get(label, "-") for column in columns)] for label in labels]


def summary_lines(runs: list[RunReport], advice: list[Advice]) -> list[str]:
    rows = [["", *(run.directory for run in runs)]]
    rows += labelled_rows(runs, lambda run: _answer_rows(run) | dev_rows(run))
    lines = [line.rstrip() for line in table_lines(rows, str.ljust)]
    for one in advice:
        of_run = f"{one.directory}: " * (len(runs) > 1 and one.code != "not_comparable")
        lines += textwrap.wrap(
            f"* {of_run}{one.problem} {one.remedy}", 100, subsequent_indent="  ", break_on_hyphens=False
        )
    return lines
