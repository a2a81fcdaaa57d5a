"""The axes of charts: their ranges, and round numbers to mark on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_MAX_TICKS = 7
_WIDEST_LINEAR_RATIO = 150  # of the largest value to the smallest


def short_number(value: float) -> str:
    """Three significant digits at most: 0.0125, 950, 1.86M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return short_number(value / size) + suffix
    rounded = float(f"{value:.3g}")
    return f"{rounded:g}"


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    is_logarithmic: bool = False
    smallest_step: float = 0  # between ticks

    def fraction(self, value: float) -> float:
        """0 at the axis's low end, and 1 at its high end."""
        if self.is_logarithmic:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self) -> list[float]:
        if self.is_logarithmic and self.high >= 4 * self.low:
            return self._logarithmic_ticks()
        return self._even_ticks()

    def _even_ticks(self) -> list[float]:
        least = max((self.high - self.low) / (_MAX_TICKS - 0.5), self.smallest_step)
        power_of_ten = 10 ** math.floor(math.log10(least))
        step = next(power_of_ten * factor for factor in (1, 2, 5, 10) if power_of_ten * factor >= least)
        tolerance = 1e-9  # so that rounding does not lose a tick at either end
        first, last = math.ceil(self.low / step - tolerance), math.floor(self.high / step + tolerance)
        return [step * count for count in range(first, last + 1)]

    def _logarithmic_ticks(self) -> list[float]:
        exponents = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
        for factors in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1,)):
            candidates = [factor * 10.0**exponent for exponent in exponents for factor in factors]
            ticks = [tick for tick in candidates if self.low <= tick <= self.high]
            if len(ticks) <= _MAX_TICKS:
                return ticks
        return ticks[:: math.ceil(len(ticks) / _MAX_TICKS)]


def logarithmic_axis(values: Sequence[float]) -> Axis:
    low, high = min(values), max(values)
    margin = max(1.02, (high / low) ** 0.07)
    return Axis(low / margin, high * margin, is_logarithmic=True)


def axis_from_zero(values: Sequence[float]) -> Axis:
    """For positive values. If they differ too widely for that, the axis is logarithmic."""
    if max(values) > _WIDEST_LINEAR_RATIO * min(values):
        return logarithmic_axis(values)
    return Axis(0, 1.06 * max(values))


def whole_number_axis(values: Sequence[float]) -> Axis:
    return Axis(0, 1.06 * max(values) + 1, smallest_step=1)


def tight_axis(values: Sequence[float]) -> Axis:
    return Axis(min(values), max(values))


def bar_axis(values: Sequence[float]) -> Axis:
    """For values of 1 or more, with room for a label over each bar."""
    if max(values) > 10 * min(values):
        return Axis(1, max(values) ** 1.1, is_logarithmic=True)
    return Axis(0, 1.1 * max(values))
