"""Line and bar charts as inline SVG. They take their colours from the page, and their labels stay text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT = 400, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 388, 14, 208
_MAX_POINTS = 400
_MAX_DOTS = 30
Point = tuple[float, float]


@dataclass(frozen=True)
class Series:
    run: int  # which decides the colour
    label: str
    points: list[Point]
    is_dashed: bool = False
    marked: Point | None = None


def short_number(value: float) -> str:
    for limit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if limit <= abs(value) < 1000 * limit:
            return f"{float(f'{value / limit:.3g}'):g}{suffix}"
    return f"{float(f'{value:.3g}'):g}"


def _even_ticks(low: float, high: float, least_step: float = 0) -> list[float]:
    rough = max((high - low) / 6.5, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * count for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    is_log: bool
    is_whole: bool = False

    @classmethod
    def around(cls, values: Sequence[float], kind: str) -> "_Axis":
        """`kind` is "log", "zero" to start at 0, "whole" for that in whole numbers, or "span" for no margin."""
        low, high = min(values), max(values)
        if kind == "log" or (kind == "zero" and low > 0 and high > 150 * low):
            margin = max(1.02, (high / low) ** 0.07)
            return cls(low / margin, high * margin, True)
        return (
            cls(low, high, False)
            if kind == "span"
            else cls(0, 1.06 * high + (kind == "whole") or 1, False, kind == "whole")
        )

    def share(self, value: float) -> float:
        scale: Callable[[float], float] = math.log if self.is_log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def ticks(self) -> list[float]:
        if not self.is_log or self.high < 4 * self.low:
            return _even_ticks(self.low, self.high, self.is_whole)
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
            ticks = [
                tick
                for power in powers
                for factor in factors
                if self.low <= (tick := factor * 10.0**power) <= self.high
            ]
            if len(ticks) <= 7:
                break
        return ticks[:: math.ceil(len(ticks) / 7)]


def _x(share: float) -> float:
    return round(_LEFT + share * (_RIGHT - _LEFT), 1)


def _y(share: float) -> float:
    return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)


def _label(x: float, y: float, text: str, kind: str = "tick", anchor: str = "middle") -> str:
    return f'<text class="{kind}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _frame(title: str, y_axis: _Axis, x_ticks: list[tuple[float, str]], x_label: str, marks: list[str]) -> str:
    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">']
    for tick in y_axis.ticks():
        y = _y(y_axis.share(tick))
        parts.append(f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>')
        parts.append(_label(_LEFT - 6, y + 4, short_number(tick), anchor="end"))
    parts += [*(_label(_x(at), _BOTTOM + 17, text) for at, text in x_ticks), _label(_x(0.5), _HEIGHT - 5, x_label)]
    return "".join([*parts, f'<path class="axis" d="M{_LEFT} {_BOTTOM}H{_RIGHT}"/>', *marks, "</svg>"])


def line_chart(title: str, series: list[Series], x_label: str, y_kind: str, x_kind: str = "zero") -> str:
    """Empty if there is nothing to draw."""
    if not (points := [point for one in series for point in one.points]):
        return ""
    x_axis, y_axis = _Axis.around([x for x, _ in points], x_kind), _Axis.around([y for _, y in points], y_kind)

    def placed(point: Point) -> Point:
        return _x(x_axis.share(point[0])), _y(y_axis.share(point[1]))

    marks = []
    for one in filter(lambda one: one.points, series):
        drawn = [*one.points[: -1 : math.ceil(len(one.points) / _MAX_POINTS)], one.points[-1]]
        path = " ".join("{},{}".format(*placed(point)) for point in drawn)
        marks.append(f'<g class="run{one.run % 6}"><polyline class="{"dashed" * one.is_dashed}" points="{path}"/>')
        for point in drawn if len(drawn) <= _MAX_DOTS and not one.is_dashed else ():
            tip = f"<title>{escape(one.label)}: {point[1]:.4g} at {short_number(point[0])}</title>"
            marks.append('<circle cx="{}" cy="{}" r="2.5">'.format(*placed(point)) + f"{tip}</circle>")
        if one.marked:
            x, y = placed(one.marked)
            marks.append(f'<circle class="best" cx="{x}" cy="{y}" r="6"/>')
            marks.append(_label(min(x, _RIGHT - 8), max(y - 11, 10), "best", "value"))
        marks.append("</g>")
    return _frame(title, y_axis, [(x_axis.share(tick), short_number(tick)) for tick in x_axis.ticks()], x_label, marks)


def bar_chart(title: str, runs: dict[int, dict[str, tuple[float, str]]], x_label: str) -> str:
    """For each run and band, a positive value and a remark. Values that differ widely get a logarithmic scale."""
    bands = list(dict.fromkeys(band for of_run in sorted(runs.values(), key=len, reverse=True) for band in of_run))
    if not bands:
        return ""
    values = [value for of_run in runs.values() for value, _ in of_run.values()]
    is_wide = max(values) > 10 * min(values)
    y_axis, marks = _Axis(1, max(values) ** 1.1, True) if is_wide else _Axis(0, 1.1 * max(values), False), []
    width = (_RIGHT - _LEFT) * 0.76 / len(bands) / len(runs)
    for place, (run, of_run) in enumerate(runs.items()):
        for band, (value, remark) in of_run.items():
            x, y = _x((bands.index(band) + 0.12) / len(bands)) + place * width, _y(y_axis.share(max(1, value)))
            marks.append(
                f'<g class="run{run % 6}"><rect x="{x:.1f}" y="{y}" width="{width - 1:.1f}" height="{_BOTTOM - y:.1f}">'
            )
            marks.append(f"<title>{escape(band)}: {value:,.1f}, {escape(remark)}</title></rect>")
            marks.append(_label(x + width / 2, y - 4, short_number(value), "value") * (len(runs) == 1) + "</g>")
    ticks = [((index + 0.5) / len(bands), band) for index, band in enumerate(bands)]
    return _frame(title, y_axis, ticks, x_label, marks).replace("<svg ", '<svg class="bars" ', 1)
