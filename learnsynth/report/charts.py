"""Where the marks of a chart go. templates/chart.svg draws them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from learnsynth.report.text import number

_MAX_TICKS = 8
# Errors that differ by more than this factor get a logarithmic axis.
_MAX_LINEAR_RATIO = 20


class Frame(NamedTuple):
    """In pixels: the plotting area, and the room for a legend to its right."""

    width: int
    height: int
    margin: int


class Box(NamedTuple):
    """A bar or a cell, with an opacity from 0 to 1."""

    left: float
    right: float
    bottom: float
    top: float
    shade: float


_WIDE = Frame(620, 260, 150)


@dataclass(frozen=True)
class Point:
    """`series` gives its colour. A `hollow` point only accompanies another."""

    x: float
    y: float
    series: str = ""
    title: str = ""
    marked: bool = False
    hollow: bool = False


@dataclass(frozen=True)
class Axis:
    """It runs from its first tick to its last."""

    title: str
    ticks: dict[float, str]
    scale: Callable[[float], float] = float

    def share(self, value: float) -> float:
        low, high = self.scale(min(self.ticks)), self.scale(max(self.ticks))
        return (self.scale(value) - low) / (high - low)


@dataclass(frozen=True)
class Chart:
    x_axis: Axis
    y_axis: Axis
    points: Sequence[Point]
    line: Sequence[tuple[float, float]]
    legend: Sequence[Point] = ()
    boxes: Sequence[Box] = ()
    frame: Frame = _WIDE

    def x(self, value: float) -> float:
        return round(self.frame.width * self.x_axis.share(value), 1)

    def y(self, value: float) -> float:
        return round(self.frame.height * (1 - self.y_axis.share(value)), 1)

    @property
    def series(self) -> list[str]:
        return sorted({point.series for point in self.points} - {""})

    @property
    def keys(self) -> list[Point]:
        """The legend, with a point of each series first."""
        return [*(Point(0, 0, name, name) for name in self.series), *self.legend]


def share_axis(title: str, shares: Sequence[float]) -> Axis:
    steps = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
    step = next(each for each in steps if max(shares) - min(shares) <= (_MAX_TICKS - 2) * each)
    last = max(1, math.ceil(round(max(shares) / step, 6)))
    first = min(last - 1, math.floor(round(min(shares) / step, 6)))
    ticks = [round(count * step, 6) for count in range(first, last + 1)]
    return Axis(title, {tick: f"{100 * tick:g}%" for tick in ticks})


def number_axis(title: str, values: Sequence[float]) -> Axis:
    """Linear, with round ticks. They are few, as their labels may be long."""
    low, high = min(values), max(values)
    span = max(high - low, 1e-12 * abs(high)) if high > low else abs(high) or 1
    power = 10.0 ** math.floor(math.log10(span / 5))
    step = next(digit * power for digit in (1, 2, 5, 10, 20) if span <= 5 * digit * power)
    first = math.floor(round(low / step, 6))
    last = max(first + 1, math.ceil(round(high / step, 6)))
    ticks = [count * step for count in range(first, last + 1)]
    return Axis(title, {tick: number(tick, 14) for tick in ticks})


def error_axis(title: str, errors: Sequence[float]) -> Axis:
    low, high = min(errors), max(errors)
    if low <= 0 or high <= _MAX_LINEAR_RATIO * low:
        return number_axis(title, errors)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return Axis(title, {10.0**power: number(10.0**power) for power in powers}, math.log)


def size_axis(title: str, sizes: Sequence[float]) -> Axis:
    """Logarithmic, with a place for 0."""
    for digits in ((1, 2, 5), (1,)):
        rounds = [0, *(digit * 10**power for power in range(12) for digit in digits)]
        first = max(each for each in rounds if each <= min(sizes))
        last = min(each for each in rounds if each >= max(sizes) and each > first)
        ticks = [each for each in rounds if first <= each <= last]
        if len(ticks) <= _MAX_TICKS:
            break
    return Axis(title, {tick: f"{tick:,}" for tick in ticks}, math.log1p)


def size_chart(
    points: Sequence[Point],
    front: Sequence[Point],
    size_title: str,
    y_axis: Axis,
    legend: Sequence[Point],
) -> Chart:
    """Quality against size. Steps join the points of `front`, as no size between them is known."""
    x_axis = size_axis(size_title, [point.x for point in points])
    ends = [*(point.x for point in front[1:]), max(x_axis.ticks)]
    steps = [(x, each.y) for each, end in zip(front, ends, strict=True) for x in (each.x, end)]
    return Chart(x_axis, y_axis, points, steps, legend)
