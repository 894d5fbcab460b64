"""Size against errors for the trees of one bit, and a budget shared among several bits."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from learnsynth.learners.growing import NEGATIVES, POSITIVES
from learnsynth.learners.tree import HeldOut, Tree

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


def tree_front(trees: Iterable[Tree]) -> list[Tree]:
    return front(trees, lambda tree: (tree.gates, tree.valid_errors))


def prunings(tree: Tree, tests: np.ndarray, rows: HeldOut) -> Iterator[Tree]:
    """The tree, and what each higher price leaves of it, down to one leaf.

    Their `valid_errors` are those on `rows`, whose packed bank tests are `tests`.
    """
    prices = [tree.price]
    while prices[-1] < tree.nodes[0, [NEGATIVES, POSITIVES]].min():
        prices.append(max(1.0, prices[-1] * _PRICE_STEP))
    columns = tree.graph.evaluate(tree.features, tests)
    results = rows.try_prices(tree.nodes, columns, columns, np.array(prices))
    yield replace(tree, valid_errors=results[0][1])
    features = np.array(tree.features, np.int64)
    for price, result, before in zip(prices[1:], results[1:], results, strict=False):
        if result != before:
            yield Tree.pruned(tree.graph, tree.nodes, features, price, result)


def allocations(fronts: Sequence[Sequence[Tree]]) -> list[tuple[int, Tree]]:
    """Steps (bit, tree) from the smallest tree of every front to the largest.

    The bit that saves most errors for each gate goes first. It may have to pass poor trees on the
    way to a good one, so a bit is judged by the best rate to any later tree.
    """

    def offer(bit: int, place: int) -> tuple[float, int, int]:
        now, later = fronts[bit][place], fronts[bit][place + 1 :]
        rate = min((to.valid_errors - now.valid_errors) / (to.gates - now.gates) for to in later)
        return rate, bit, place + 1

    offers = sorted(offer(bit, 0) for bit, trees in enumerate(fronts) if len(trees) > 1)
    steps = []
    while offers:
        _, bit, place = heapq.heappop(offers)
        steps.append((bit, fronts[bit][place]))
        if place + 1 < len(fronts[bit]):
            heapq.heappush(offers, offer(bit, place))
    return steps
