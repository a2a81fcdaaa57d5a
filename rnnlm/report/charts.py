"""Where the parts of line and bar charts go. `templates/chart.html` draws them as SVG."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from rnnlm.report.axes import Axis, axis_from_zero, bar_axis, short_number
from rnnlm.report.records import Band

_MAX_POINTS = 400  # in a line
_MAX_DOTS = 30
_BARS_SHARE = 0.76  # of a band's width; the rest parts it from its neighbours

Point = tuple[float, float]
AxisMaker = Callable[[Sequence[float]], Axis]


class Frame:
    """The size of every chart, and the edges of its plot."""

    width, height = 400, 250
    left, right, top, bottom = 50, 388, 14, 208

    @classmethod
    def x(cls, fraction: float) -> float:
        return round(cls.left + fraction * (cls.right - cls.left), 1)

    @classmethod
    def y(cls, fraction: float) -> float:
        return round(cls.bottom - fraction * (cls.bottom - cls.top), 1)


@dataclass(frozen=True)
class Caption:
    title: str
    note: str
    x_label: str


@dataclass(frozen=True)
class Series:
    """A line's data."""

    run: int  # which decides the colour
    label: str
    points: list[Point]
    is_dashed: bool = False
    best: Point | None = None


@dataclass(frozen=True)
class Level:
    """A value to draw a line at, across the whole chart."""

    value: float
    label: str


@dataclass(frozen=True)
class Tick:
    position: float
    label: str


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    tooltip: str


@dataclass(frozen=True)
class Line:
    """A `Series` in the frame's coordinates."""

    run: int
    points: list[Point]
    is_dashed: bool
    dots: list[Dot]
    best: Point | None


@dataclass(frozen=True)
class Bar:
    run: int
    x: float  # of its left edge
    y: float  # of its top
    width: float
    label: str
    tooltip: str


@dataclass(frozen=True)
class Chart:
    caption: Caption
    x_ticks: list[Tick] = field(default_factory=list)
    y_ticks: list[Tick] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    levels: list[Tick] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.lines or self.bars)


def _ticks(axis: Axis, place: Callable[[float], float]) -> list[Tick]:
    return [Tick(place(axis.fraction(value)), short_number(value)) for value in axis.ticks()]


def _line(series: Series, x_axis: Axis, y_axis: Axis) -> Line:
    def placed(point: Point) -> Point:
        return Frame.x(x_axis.fraction(point[0])), Frame.y(y_axis.fraction(point[1]))

    *earlier, last = series.points
    step = math.ceil(len(series.points) / _MAX_POINTS)
    drawn = [*earlier[::step], last]
    dots = []
    if len(drawn) <= _MAX_DOTS and not series.is_dashed:
        dots = [Dot(*placed((x, y)), f"{series.label}: {y:.4g} at {short_number(x)}") for x, y in drawn]
    best = placed(series.best) if series.best else None
    return Line(series.run, list(map(placed, drawn)), series.is_dashed, dots, best)


def line_chart(
    caption: Caption,
    series: list[Series],
    make_y_axis: AxisMaker,
    make_x_axis: AxisMaker = axis_from_zero,
    levels: Sequence[Level] = (),
) -> Chart:
    points = [point for one in series for point in one.points]
    if not points:
        return Chart(caption)
    x_axis = make_x_axis([x for x, _ in points])
    y_axis = make_y_axis([y for _, y in points] + [level.value for level in levels])
    lines = [_line(one, x_axis, y_axis) for one in series if one.points]
    placed_levels = [Tick(Frame.y(y_axis.fraction(level.value)), level.label) for level in levels]
    return Chart(caption, _ticks(x_axis, Frame.x), _ticks(y_axis, Frame.y), lines=lines, levels=placed_levels)


def bar_chart(caption: Caption, bands_by_run: dict[int, list[Band]]) -> Chart:
    """The perplexity of each band, with the runs' bars side by side."""
    # The run with the most bands decides their order.
    fullest_first = sorted(bands_by_run.values(), key=len, reverse=True)
    labels = list(dict.fromkeys(band.band for bands in fullest_first for band in bands))
    if not labels:
        return Chart(caption)
    y_axis = bar_axis([band.perplexity for bands in fullest_first for band in bands])
    width = (Frame.right - Frame.left) * _BARS_SHARE / len(labels) / len(bands_by_run)
    bars = []
    for position, (run, bands) in enumerate(bands_by_run.items()):
        for band in bands:
            first_x = Frame.x((labels.index(band.band) + (1 - _BARS_SHARE) / 2) / len(labels))
            y = Frame.y(y_axis.fraction(max(1, band.perplexity)))
            tooltip = f"{band.band}: {band.perplexity:,.1f}, {band.words:,} words"
            bars.append(Bar(run, first_x + position * width, y, width, short_number(band.perplexity), tooltip))
    if len(bands_by_run) > 1:  # their labels would overlap
        bars = [replace(bar, label="") for bar in bars]
    x_ticks = [Tick(Frame.x((index + 0.5) / len(labels)), label) for index, label in enumerate(labels)]
    return Chart(caption, x_ticks, _ticks(y_axis, Frame.y), bars=bars)
