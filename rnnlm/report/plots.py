"""Which charts a report has, and their data."""

import math
from collections.abc import Callable
from itertools import pairwise

from rnnlm.report.axes import axis_from_zero, logarithmic_axis, tight_axis, whole_number_axis
from rnnlm.report.charts import AxisMaker, Caption, Chart, Level, Point, Series, bar_chart, line_chart
from rnnlm.report.records import Band, Histogram, Iteration, RunReport

_LARGEST_DRAWN = 1e9
_SECONDS_IN = {"hours": 3600, "minutes": 60, "seconds": 1}

Measure = Callable[[Iteration], float | None]


def _points(iterations: list[Iteration], x_of: Measure, y_of: Measure) -> list[Point]:
    pairs = ((x_of(one), y_of(one)) for one in iterations)
    return [(x, y) for x, y in pairs if x and y and y < _LARGEST_DRAWN]


def _units(runs: list[RunReport]) -> str:
    return "words" if all(run.model.has_word_units for run in runs) else "units"


def _dev_series(number: int, run: RunReport, x_of: Measure, y_of: Measure) -> Series:
    best = _points([one for one in run.iterations if one.iteration == run.best_iteration], x_of, y_of)
    return Series(number, "dev", _points(run.iterations, x_of, y_of), best=best[0] if best else None)


def _curves_of_one(run: RunReport, x_of: Measure) -> list[Series]:
    """Per unit, since training measures nothing else."""
    dev = _dev_series(0, run, x_of, lambda one: one.dev_unit_perplexity)
    # The first iteration's training includes the untrained model, and would flatten all the rest.
    ceiling = 1.5 * max((y for _, y in dev.points), default=math.inf)
    train = [(x, y) for x, y in _points(run.iterations, x_of, lambda one: one.train_perplexity) if y <= ceiling]
    return [Series(0, "train", train, is_dashed=True), dev]


def _curves_of_several(runs: list[RunReport], x_of: Measure) -> list[Series]:
    """Per word, so that runs with different units compare."""
    return [_dev_series(number, run, x_of, lambda one: one.dev_perplexity) for number, run in enumerate(runs)]


def _ngram_levels(runs: list[RunReport]) -> list[Level]:
    """The best of the runs' n-grams, measured as the curves are."""
    ngrams = [run.analysis.ngram for run in runs if run.analysis]
    if not ngrams:
        return []
    best = min(ngrams, key=lambda ngram: ngram.perplexity)
    return [Level(best.unit_perplexity if len(runs) == 1 else best.perplexity, f"{best.order}-gram")]


def _time_unit(runs: list[RunReport]) -> str:
    longest = max((one.seconds for run in runs for one in run.iterations), default=0)
    return next((unit for unit, seconds in _SECONDS_IN.items() if longest > 3 * seconds), "seconds")


def perplexity_charts(runs: list[RunReport]) -> list[Chart]:
    def chart(title: str, x_label: str, x_of: Measure) -> Chart:
        if len(runs) == 1:
            series = _curves_of_one(runs[0], x_of)
            note = (
                f"Per {runs[0].unit_name}. Solid is dev, or a fixed part of it. Dashed is training, with any dropout."
            )
        else:
            series = _curves_of_several(runs, x_of)
            note = "Per word, on dev or a fixed part of it."
        caption = Caption(title, f"{note} A ring marks the best model.", x_label)
        return line_chart(caption, series, logarithmic_axis, levels=_ngram_levels(runs))

    time_unit = _time_unit(runs)
    return [
        chart(f"Perplexity by {_units(runs)}", f"{_units(runs)} trained on", lambda one: one.words),
        chart("Perplexity by time", time_unit, lambda one: one.seconds / _SECONDS_IN[time_unit]),
    ]


def schedule_charts(runs: list[RunReport]) -> list[Chart]:
    def chart(title: str, note: str, y_of: Measure, make_y_axis: AxisMaker) -> Chart:
        series = [
            Series(number, title, _points(run.iterations, lambda one: one.words, y_of))
            for number, run in enumerate(runs)
        ]
        return line_chart(Caption(title, note, f"{_units(runs)} trained on"), series, make_y_axis)

    charts = [
        chart("Learning rate", "Of each job, as the iteration starts.", lambda one: one.learning_rate, axis_from_zero),
        chart("Speed", f"Of all jobs, in {_units(runs)} a second.", lambda one: one.words_per_second, axis_from_zero),
    ]
    if any(one.num_jobs > 1 for run in runs for one in run.iterations):
        charts.append(chart("Parallel jobs", "In each iteration.", lambda one: one.num_jobs, whole_number_axis))
    return charts


def _drawable(bands: list[Band]) -> list[Band]:
    return [band for band in bands if band.perplexity < _LARGEST_DRAWN]


def _percentages(histogram: Histogram) -> list[Point]:
    total = sum(histogram.words)
    middles = [(low + high) / 2 for low, high in pairwise(histogram.edges)]
    return [(middle, 100 * count / total) for middle, count in zip(middles, histogram.words)]


def dev_charts(runs: list[RunReport]) -> list[Chart]:
    analyses = {number: run.analysis for number, run in enumerate(runs) if run.analysis}
    units = _units(runs)
    return [
        bar_chart(
            Caption("Perplexity by frequency", f"Rare {units} are hard for any model.", "rank in the training text"),
            {number: _drawable(analysis.by_frequency) for number, analysis in analyses.items()},
        ),
        bar_chart(
            Caption(
                "Perplexity by position", f"Of {units}, in the order that the model reads.", "position in the sentence"
            ),
            {number: _drawable(analysis.by_position) for number, analysis in analyses.items()},
        ),
        line_chart(
            Caption("Self-normalisation", f"Per cent of {units}. Raw scores are exact at 0.", "ln Z"),
            [Series(number, "per cent", _percentages(one.log_normalizers)) for number, one in analyses.items()],
            make_y_axis=whole_number_axis,
            make_x_axis=tight_axis,
        ),
    ]
