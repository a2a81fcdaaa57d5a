"""The report as one HTML page that needs no other file, no network and no script."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from html import escape
from importlib import resources
from itertools import pairwise

from rnnlm.options.declaration import flag
from rnnlm.report.advice import Advice
from rnnlm.report.charts import Point, Series, bar_chart, line_chart
from rnnlm.report.run import Figures, Iteration, RunReport
from rnnlm.report.text import best_model_text, dev_rows, figure, labelled_rows

_DARKEST_COST = 14  # nats, about one chance in a million
_LARGEST_DRAWN = 1e9
_TIME_UNITS = {"hours": 3600, "minutes": 60, "seconds": 1}


def _text(value: object) -> str:
    """A user's text, which can neither be markup nor turn its neighbours round."""
    return f"<bdi>{escape(str(value))}</bdi>"


def _key(number: int, run: RunReport) -> str:
    return f'<span class="key run{number % 6}">{_text(run.directory)}</span>'


def _cards(cards: Iterable[str], kind: str = "") -> str:
    return f'<div class="cards {kind}">{joined}</div>' if (joined := "".join(cards)) else ""


def _figure(title: str, note: str, chart: str) -> str:
    return chart and f'<figure class="card"><h3>{title}</h3><p class="note">{note}</p>{chart}</figure>'


def _section(title: str, runs: list[RunReport], *parts: str) -> str:
    keys = "".join(_key(*one) for one in enumerate(runs)) if len(runs) > 1 else ""
    return f"<h2>{title}</h2><p>{keys}</p>{''.join(parts)}" if any(parts) else ""


def _table(
    runs: list[RunReport], rows_of: Callable[[RunReport], dict[str, str]], marks_differences: bool = False
) -> str:
    head = "".join(f"<th>{_text(run.directory)}</th>" for run in runs)
    body = "".join(
        f'<tr class="{"differs" * (marks_differences and len(set(cells)) > 1)}"><th>{_text(label)}</th>'
        + "".join(f"<td>{_text(cell)}</td>" for cell in cells)
        + "</tr>"
        for label, *cells in labelled_rows(runs, rows_of)
    )
    head = f"<thead><tr><td></td>{head}</tr></thead>" if len(runs) > 1 else ""
    return body and f'<div class="card scrolls"><table>{head}<tbody>{body}</tbody></table></div>'


def _answer(number: int, run: RunReport) -> str:
    figures = [("dev perplexity", run.dev_perplexity)] * (run.dev is not None)
    figures += [(f"on {_text(name)}", test["perplexity"]) for name, test in run.tests.items()]
    shown = "".join(f"<div><b>{figure(value)}</b>{label}</div>" for label, value in figures)
    return (
        f'<section class="card answer run{number % 6}"><h3>{_text(run.directory)}</h3>'
        f'<div class="figures">{shown}</div><p>Best model: {best_model_text(run)}</p></section>'
    )


def _warning(advice: Advice, is_one_of_several: bool) -> str:
    of_run = f"{_text(advice.directory)}: " * (is_one_of_several and advice.code != "not_comparable")
    remedy = re.sub(r"--[\w-]+|rnnlm \w+", r"<code>\g<0></code>", escape(advice.remedy))
    return (
        f'<div class="card warning" data-code="{advice.code}"><p><b>{of_run}{escape(advice.problem)}</b></p>'
        f"<p>{remedy}</p></div>"
    )


def _points(iterations: list[Iteration], x: str, y: str, unit: float = 1) -> list[Point]:
    pairs = ((getattr(one, x), getattr(one, y)) for one in iterations)
    return [(across / unit, up) for across, up in pairs if across and up and up < _LARGEST_DRAWN]


def _perplexity_chart(runs: list[RunReport], x: str, x_label: str, unit: float = 1) -> str:
    series = []
    for number, run in enumerate(runs):
        dev = _points(run.iterations, x, "dev_perplexity", unit)
        best = _points(
            [one for one in run.iterations if one.iteration == run.best_iteration], x, "dev_perplexity", unit
        )
        # The first iteration's training includes the untrained model, and would flatten all the rest.
        ceiling = 1.5 * max((value for _, value in dev), default=float("inf"))
        train = [point for point in _points(run.iterations, x, "train_perplexity", unit) if point[1] <= ceiling]
        series += [
            Series(number, "train", train, is_dashed=True),
            Series(number, "dev", dev, marked=best[0] if best else None),
        ]
    return line_chart(f"Perplexity against {x_label}", series, x_label, "log")


def _training(runs: list[RunReport]) -> str:
    longest = max((one.seconds for run in runs for one in run.iterations), default=0)
    unit = next((name for name, seconds in _TIME_UNITS.items() if longest > 3 * seconds), "seconds")
    note = "Solid is dev, or a fixed part of it. Dashed is training, with any dropout on."

    def against_words(title: str, remark: str, field: str, kind: str) -> str:
        series = [Series(number, title, _points(run.iterations, "words", field)) for number, run in enumerate(runs)]
        return _figure(title, remark, line_chart(title, series, "words trained on", kind))

    curves = [
        _figure("Perplexity by words", note, _perplexity_chart(runs, "words", "words trained on")),
        _figure("Perplexity by time", note, _perplexity_chart(runs, "seconds", unit, _TIME_UNITS[unit])),
    ]
    others = [
        against_words("Learning rate", "Of each job, as the iteration starts.", "learning_rate", "zero"),
        against_words("Parallel jobs", "In each iteration.", "num_jobs", "whole"),
        against_words("Words a second", "Of all jobs together.", "words_per_second", "zero"),
    ]
    return _section("Training", runs, _cards(curves, "wide"), _cards(others, "charts"))


def _bands(analyses: dict[int, Figures], key: str, title: str, x_label: str) -> str:
    values = {
        number: {
            one["band"]: (one["perplexity"], f"{one['words']:,} words")
            for one in analysis[key]
            if (one["perplexity"] or _LARGEST_DRAWN) < _LARGEST_DRAWN
        }
        for number, analysis in analyses.items()
    }
    return bar_chart(title, values, x_label)


def _normalizer_points(histogram: Figures) -> list[Point]:
    total = sum(histogram["words"])
    return [
        (sum(edges) / 2, 100 * count / total) for edges, count in zip(pairwise(histogram["edges"]), histogram["words"])
    ]


def _dev(runs: list[RunReport]) -> str:
    analyses = {number: run.analysis for number, run in enumerate(runs) if run.analysis}
    spreads = [
        Series(number, "per cent", _normalizer_points(one["log_normalizers"])) for number, one in analyses.items()
    ]
    charts = [
        _figure(
            "Perplexity by word frequency",
            "Rare words are hard for any model.",
            _bands(analyses, "by_frequency", "Perplexity by word frequency", "rank in the training text"),
        ),
        _figure(
            "Perplexity by position",
            "In the order that the model reads.",
            _bands(analyses, "by_position", "Perplexity by position", "position in the sentence"),
        ),
        _figure(
            "Self-normalisation",
            "Per cent of words. Raw scores are exact at 0.",
            line_chart("Self-normalisation", spreads, "ln Z", "whole", "span"),
        ),
    ]
    return _section("The best model on dev", runs, _cards(charts, "charts"), _table(runs, dev_rows))


def _sentence(sentence: Figures) -> str:
    spans = []
    for word, score in zip(sentence["words"], sentence["scores"]):
        shade = 0.7 * (1 if score is None else min(1, max(0, -score) / _DARKEST_COST)) ** 2
        spans.append(f'<bdi class="word" style="--shade:{shade:.2f}" title="ln P = {score}">{escape(word)}</bdi>')
    # Going by most of its letters, since the first word may be <unk>.
    kinds = [unicodedata.bidirectional(letter) for word in sentence["words"] if word[0] != "<" for letter in word]
    direction = "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"
    perplexity = f"{sentence['perplexity']:,.0f}" if (sentence["perplexity"] or 1e7) < 1e7 else "-"
    return (
        f'<div class="sentence"><span class="note">{perplexity}</span><p dir="{direction}">{" ".join(spans)}</p></div>'
    )


def _hardest(runs: list[RunReport]) -> str:
    cards = _cards(
        (
            f'<div class="card">{f"<h3>{_key(number, run)}</h3>" * (len(runs) > 1)}'
            f"{''.join(map(_sentence, run.analysis['hardest']))}</div>"
            for number, run in enumerate(runs)
            if run.analysis
        ),
        "wide",
    )
    note = '<p class="note">Each with its perplexity. The darker a word, the less the model expected it.</p>'
    return cards and f"<h2>The hardest dev sentences</h2>{note}{cards}"


def _model_rows(run: RunReport) -> dict[str, str]:
    rows = {name: f"{run.model[name]:,}" for name in ("vocabulary", "dimension", "parameters")}
    labels = {"trained_on": "trained on", "versions": "evaluated with", "hardware": "evaluated on"}
    return rows | {labels[key]: text for key, text in run.machine.items()}


def _set_up(runs: list[RunReport]) -> str:
    options = _table(runs, lambda run: {flag(name): text for name, text in run.options.items()}, marks_differences=True)
    networks = "".join(
        f'<div class="card"><h3>{_text(run.directory)}</h3><pre>{escape(run.model["xconfig"])}</pre></div>'
        for run in runs
        if run.model["xconfig"]
    )
    details = {"Training options": options, "Networks" if len(runs) > 1 else "Network": _cards([networks], "wide")}
    folded = "".join(f"<details><summary>{name}</summary>{body}</details>" for name, body in details.items() if body)
    return f"<h2>Set-up</h2>{_table(runs, _model_rows)}{folded}"


def page(runs: list[RunReport], advice: list[Advice]) -> str:
    html = f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Perplexity report: {escape(", ".join(run.directory for run in runs))}</title>
<style>
{resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")}</style>
</head>
<body><main>
<h1>Perplexity report</h1>
{_cards(_answer(*one) for one in enumerate(runs))}
{"".join(_warning(one, len(runs) > 1) for one in advice)}
{_training(runs)}
{_dev(runs)}
{_hardest(runs)}
{_set_up(runs)}
<p class="note">Perplexity is exact. Each sentence starts from a fresh state, its end counts as a word, and words
outside the vocabulary count as the unknown word.</p>
</main></body>
</html>"""
    return html.encode(errors="replace").decode()  # a file's name need not be UTF-8
