"""Reports in plain text."""

import math
import textwrap

from rnnlm.formats.table import table_lines
from rnnlm.report.advice import NOT_COMPARABLE
from rnnlm.report.records import Report, RunReport
from rnnlm.report.tables import dev_column, result_column, table_rows

_LINE_WIDTH = 100


def _objectives(perplexities: list[float | None]) -> str:
    objectives = [-math.log(perplexity) if perplexity else math.nan for perplexity in perplexities]
    return "".join(f"{objective:.2f} " for objective in objectives)


def kaldi_report_lines(run: RunReport) -> list[str]:
    """Kaldi's `report.txt`: the mean log-probability of a word, for each model."""
    return [
        "Train objf: " + _objectives([one.train_perplexity for one in run.iterations]),
        "Dev objf:   " + _objectives([one.dev_perplexity for one in run.iterations]),
    ]


def summary_lines(report: Report) -> list[str]:
    runs = report.runs
    table = [["", *(run.directory for run in runs)]]
    table += [[row.label, *row.cells] for row in table_rows(runs, result_column) + table_rows(runs, dev_column)]
    lines = [line.rstrip() for line in table_lines(table, str.ljust)]
    for advice in report.warnings:
        text = f"{advice.problem} {advice.remedy}"
        if len(runs) > 1 and advice.code != NOT_COMPARABLE:
            text = f"{advice.directory}: {text}"
        lines += textwrap.wrap(f"* {text}", _LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return lines
