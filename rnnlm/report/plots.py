"""Which charts a report has, and their data."""

import math
from collections.abc import Callable
from itertools import pairwise

from rnnlm.report.axes import axis_from_zero, logarithmic_axis, tight_axis, whole_number_axis
from rnnlm.report.charts import AxisMaker, Caption, Chart, Point, Series, bar_chart, line_chart
from rnnlm.report.records import Band, Histogram, Iteration, RunReport

_LARGEST_DRAWN = 1e9
_SECONDS_IN = {"hours": 3600, "minutes": 60, "seconds": 1}
_WORDS_LABEL = "words trained on"

Measure = Callable[[Iteration], float | None]


def _points(iterations: list[Iteration], x_of: Measure, y_of: Measure) -> list[Point]:
    pairs = ((x_of(one), y_of(one)) for one in iterations)
    return [(x, y) for x, y in pairs if x and y and y < _LARGEST_DRAWN]


def _perplexity_series(number: int, run: RunReport, x_of: Measure) -> list[Series]:
    dev = _points(run.iterations, x_of, lambda one: one.dev_perplexity)
    best_iterations = [one for one in run.iterations if one.iteration == run.best_iteration]
    best = _points(best_iterations, x_of, lambda one: one.dev_perplexity)
    # The first iteration's training includes the untrained model, and would flatten all the rest.
    ceiling = 1.5 * max((y for _, y in dev), default=math.inf)
    train = [(x, y) for x, y in _points(run.iterations, x_of, lambda one: one.train_perplexity) if y <= ceiling]
    return [Series(number, "train", train, is_dashed=True), Series(number, "dev", dev, best=best[0] if best else None)]


def _time_unit(runs: list[RunReport]) -> str:
    longest = max((one.seconds for run in runs for one in run.iterations), default=0)
    return next((unit for unit, seconds in _SECONDS_IN.items() if longest > 3 * seconds), "seconds")


def perplexity_charts(runs: list[RunReport]) -> list[Chart]:
    def chart(title: str, x_label: str, x_of: Measure) -> Chart:
        note = "Solid is dev, or a fixed part of it. Dashed is training, with any dropout on."
        series = [one for number, run in enumerate(runs) for one in _perplexity_series(number, run, x_of)]
        return line_chart(Caption(title, note, x_label), series, logarithmic_axis)

    unit = _time_unit(runs)
    return [
        chart("Perplexity by words", _WORDS_LABEL, lambda one: one.words),
        chart("Perplexity by time", unit, lambda one: one.seconds / _SECONDS_IN[unit]),
    ]


def schedule_charts(runs: list[RunReport]) -> list[Chart]:
    def chart(title: str, note: str, y_of: Measure, make_y_axis: AxisMaker) -> Chart:
        series = [
            Series(number, title, _points(run.iterations, lambda one: one.words, y_of))
            for number, run in enumerate(runs)
        ]
        return line_chart(Caption(title, note, _WORDS_LABEL), series, make_y_axis)

    return [
        chart("Learning rate", "Of each job, as the iteration starts.", lambda one: one.learning_rate, axis_from_zero),
        chart("Parallel jobs", "In each iteration.", lambda one: one.num_jobs, whole_number_axis),
        chart("Words a second", "Of all jobs together.", lambda one: one.words_per_second, axis_from_zero),
    ]


def _drawable(bands: list[Band]) -> list[Band]:
    return [band for band in bands if band.perplexity < _LARGEST_DRAWN]


def _percentages(histogram: Histogram) -> list[Point]:
    total = sum(histogram.words)
    middles = [(low + high) / 2 for low, high in pairwise(histogram.edges)]
    return [(middle, 100 * count / total) for middle, count in zip(middles, histogram.words)]


def dev_charts(runs: list[RunReport]) -> list[Chart]:
    analyses = {number: run.analysis for number, run in enumerate(runs) if run.analysis}
    return [
        bar_chart(
            Caption("Perplexity by word frequency", "Rare words are hard for any model.", "rank in the training text"),
            {number: _drawable(analysis.by_frequency) for number, analysis in analyses.items()},
        ),
        bar_chart(
            Caption("Perplexity by position", "In the order that the model reads.", "position in the sentence"),
            {number: _drawable(analysis.by_position) for number, analysis in analyses.items()},
        ),
        line_chart(
            Caption("Self-normalisation", "Per cent of words. Raw scores are exact at 0.", "ln Z"),
            [Series(number, "per cent", _percentages(one.log_normalizers)) for number, one in analyses.items()],
            make_y_axis=whole_number_axis,
            make_x_axis=tight_axis,
        ),
    ]
