"""Size against errors for the models of one bit, and a budget shared among several bits."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from learnsynth.learners.tree import NEGATIVES, POSITIVES, BitModel, HeldOut, Tree

Item = TypeVar("Item")

# Finer than the prices that learning tries, as each step here is a step in size.
_PRICE_STEP = 2 ** (1 / 4)


def front(items: Iterable[Item], costs: Callable[[Item], tuple[float, float]]) -> list[Item]:
    """Those that have fewer errors than all smaller ones, smallest first.

    `costs` gives the size and the errors.
    """
    kept: list[Item] = []
    for item in sorted(items, key=costs):
        if not kept or costs(item)[1] < costs(kept[-1])[1]:
            kept.append(item)
    return kept


def model_front(models: Iterable[BitModel]) -> list[BitModel]:
    return front(models, lambda model: (model.gates, model.valid_errors))


def prunings(model: Tree, tests: np.ndarray, rows: HeldOut) -> Iterator[Tree]:
    """The tree, and what each higher price leaves of it: `BitLearner.smaller` for trees."""
    prices = [model.price]
    while prices[-1] < model.nodes[0, [NEGATIVES, POSITIVES]].min():
        prices.append(max(1.0, prices[-1] * _PRICE_STEP))
    columns = model.graph.evaluate(model.features, tests)
    results = rows.try_prices(model.nodes, columns, columns, np.array(prices))
    yield replace(model, valid_errors=results[0][1])
    features = np.array(model.features, np.int64)
    for price, result, before in zip(prices[1:], results[1:], results, strict=False):
        if result != before:
            yield Tree.pruned(model.graph, model.nodes, features, price, result)


def allocations(fronts: Sequence[Sequence[BitModel]]) -> list[tuple[int, BitModel]]:
    """Steps (bit, model) from the smallest model of every front to the largest.

    The bit that saves most errors for each gate goes first. It may have to pass poor models on the
    way to a good one, so a bit is judged by the best rate to any later model.
    """

    def offer(bit: int, place: int) -> tuple[float, int, int]:
        now, later = fronts[bit][place], fronts[bit][place + 1 :]
        rate = min((to.valid_errors - now.valid_errors) / (to.gates - now.gates) for to in later)
        return rate, bit, place + 1

    offers = sorted(offer(bit, 0) for bit, models in enumerate(fronts) if len(models) > 1)
    steps = []
    while offers:
        _, bit, place = heapq.heappop(offers)
        steps.append((bit, fronts[bit][place]))
        if place + 1 < len(fronts[bit]):
            heapq.heappush(offers, offer(bit, place))
    return steps
