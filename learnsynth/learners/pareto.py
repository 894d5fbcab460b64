"""Pareto fronts of size against errors, and a size budget shared among several of them."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def front(items: Iterable[Item], costs: Callable[[Item], tuple[float, float]]) -> list[Item]:
    """The Pareto front, smallest first. `costs` gives an item's size and its errors."""
    kept: list[Item] = []
    for item in sorted(items, key=costs):
        if not kept or costs(item)[1] < costs(kept[-1])[1]:
            kept.append(item)
    return kept


def greedy_allocation(
    fronts: Sequence[Sequence[Item]], costs: Callable[[Item], tuple[float, float]]
) -> Iterator[tuple[int, Item]]:
    """Steps (index of a front, its next item), from the smallest of every front to the largest.

    The front that saves most errors for each unit of size goes first. It may have to pass poor
    items on the way to a good one, so its slope is the steepest to any later item.
    """

    def step_from(index: int, place: int) -> tuple[float, int, int]:
        (size, errors), *later = map(costs, fronts[index][place:])
        return min((fewer - errors) / (larger - size) for larger, fewer in later), index, place + 1

    steps = sorted(step_from(index, 0) for index, items in enumerate(fronts) if len(items) > 1)
    while steps:
        _, index, place = heapq.heappop(steps)
        yield index, fronts[index][place]
        if place + 1 < len(fronts[index]):
            heapq.heappush(steps, step_from(index, place))
