"""Reports in plain text."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from rnnlm.workdir.records import Metrics


def figure(perplexity: float | None) -> str:
    return "-" if perplexity is None else f"{perplexity:.1f}" if perplexity < 1e7 else f"{perplexity:.1e}"


def table_lines(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ("  ".join(cell.rjust(width) for cell, width in zip(row, widths)) for row in rows)


def report_lines(metrics: list[Metrics]) -> list[str]:
    """Kaldi's `report.txt`: the mean log-probability of a word, for each model."""

    def objectives(perplexities: list[float | None]) -> str:
        return "".join(f"{-math.log(perplexity) if perplexity else math.nan:.2f} " for perplexity in perplexities)

    return [
        "Train objf: " + objectives([record.train_perplexity for record in metrics]),
        "Dev objf:   " + objectives([record.dev_perplexity for record in metrics]),
    ]
