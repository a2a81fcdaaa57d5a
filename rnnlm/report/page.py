"""The report as one HTML page that needs no other file, no network and no script."""

import math
import re
import unicodedata

import jinja2

from rnnlm.formats.files.encoding import readable
from rnnlm.report import plots, tables
from rnnlm.report.charts import Frame
from rnnlm.report.records import Report

_DARKEST_COST = 14  # nats, about one chance in a million
_DARKEST_SHADE = 0.7
_CODE = re.compile(r"(--[\w-]+|rnnlm \w+)")


def _shade(score: float) -> str:
    """The opacity of a word's background."""
    surprise = min(1, max(0, -score) / _DARKEST_COST) if math.isfinite(score) else 1
    return f"{_DARKEST_SHADE * surprise**2:.2f}"


def _text_direction(words: list[str]) -> str:
    """Going by most of the letters, since a browser goes by the first, which may be that of <unk>."""
    classes = [unicodedata.bidirectional(letter) for word in words if not word.startswith("<") for letter in word]
    return "rtl" if classes.count("R") + classes.count("AL") > classes.count("L") else "ltr"


def _whole_perplexity(perplexity: float) -> str:
    return f"{perplexity:,.0f}" if perplexity < 1e7 else "-"


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("rnnlm.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["frame"] = Frame
    environment.filters |= {
        "perplexity": tables.format_perplexity,
        "whole_perplexity": _whole_perplexity,
        "best_model": tables.describe_best_model,
        "ngram_name": tables.describe_ngram,
        "shade": _shade,
        "text_direction": _text_direction,
        "split_at_code": _CODE.split,
    }
    runs = report.runs
    html = environment.get_template("page.html").render(
        runs=runs,
        names=tables.short_names(runs),
        warnings=tables.problems_by_remedy(report),
        comparison=tables.table_rows(runs, tables.comparison_column),
        perplexity_charts=plots.perplexity_charts(runs),
        schedule_charts=plots.schedule_charts(runs),
        dev_charts=plots.dev_charts(runs),
        dev_rows=tables.table_rows(runs, tables.dev_column),
        model_rows=tables.table_rows(runs, tables.model_column),
        option_rows=tables.table_rows(runs, tables.options_column),
    )
    return readable(html)  # a file's name need not be UTF-8
