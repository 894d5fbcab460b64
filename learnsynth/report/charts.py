"""Where the marks of a chart go. templates/chart.svg draws them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# The plotting area, in pixels.
WIDTH, HEIGHT = 620, 260
_MAX_TICKS = 8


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

    def x(self, value: float) -> float:
        return round(WIDTH * self.x_axis.share(value), 1)

    def y(self, value: float) -> float:
        return round(HEIGHT * (1 - self.y_axis.share(value)), 1)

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
    titles: tuple[str, str],
    legend: Sequence[Point],
) -> Chart:
    """Accuracy against size. Steps join the points of `front`, as no size between them is known."""
    x_axis = size_axis(titles[0], [point.x for point in points])
    y_axis = share_axis(titles[1], [point.y for point in points])
    ends = [*(point.x for point in front[1:]), max(x_axis.ticks)]
    steps = [(x, each.y) for each, end in zip(front, ends, strict=True) for x in (each.x, end)]
    return Chart(x_axis, y_axis, points, steps, legend)
