"""Reports in plain text."""

import math
import textwrap

from rnnlm.formats.table import table_lines
from rnnlm.report.records import Report, RunReport
from rnnlm.report.tables import (
    comparison_column,
    dev_column,
    problems_by_remedy,
    result_column,
    short_names,
    table_rows,
)

_LINE_WIDTH = 100


def _objectives(perplexities: list[float | None]) -> str:
    objectives = [-math.log(perplexity) if perplexity else math.nan for perplexity in perplexities]
    return "".join(f"{objective:.2f} " for objective in objectives)


def kaldi_report_lines(run: RunReport) -> list[str]:
    """Kaldi's `report.txt`: the mean log-probability of a word or unit, for each model."""
    return [
        "Train objf: " + _objectives([one.train_perplexity for one in run.iterations]),
        "Dev objf:   " + _objectives([one.dev_unit_perplexity for one in run.iterations]),
    ]


def _table_of_one(run: RunReport) -> list[list[str]]:
    cells = result_column(run) | dev_column(run)
    return [["", run.directory], *([label, cell] for label, cell in cells.items())]


def _table_of_several(runs: list[RunReport]) -> list[list[str]]:
    """A line for each run."""
    figures = table_rows(runs, comparison_column)
    table = [["perplexity per word", *(figure.label for figure in figures)]]
    for number, name in enumerate(short_names(runs)):
        table.append([name, *(figure.cells[number] for figure in figures)])
    return table


def summary_lines(report: Report) -> list[str]:
    runs = report.runs
    table = _table_of_one(runs[0]) if len(runs) == 1 else _table_of_several(runs)
    lines = [line.rstrip() for line in table_lines(table, str.ljust)]
    for remedy, problems in problems_by_remedy(report).items():
        text = " ".join(["*", *problems, remedy])
        lines += textwrap.wrap(text, _LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return lines
