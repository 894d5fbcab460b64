"""A model of one bit: a pruned tree over features, and the rows that it is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.bits.counting import n_log_n
from learnsynth.bits.packing import pack
from learnsynth.learners.bank import FeatureBank, PackedRows
from learnsynth.learners.bitmodel import BitModel
from learnsynth.learners.features import FeatureGraph
from learnsynth.learners.growing import CHILD, COLUMN, NEGATIVES, POSITIVES, grow
from learnsynth.learners.problem import merit
from learnsynth.learners.pruning import PRICES, leaves_reached, prune, try_prices
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


def leaf_values(tree: np.ndarray) -> np.ndarray:
    return tree[:, POSITIVES] > tree[:, NEGATIVES]


@dataclass(frozen=True, eq=False)
class Tree(BitModel):
    """The columns that `nodes` test index `features`. It was pruned at `price`."""

    graph: FeatureGraph
    nodes: np.ndarray
    features: list[int]
    price: float
    train_errors: float
    valid_errors: float

    @classmethod
    def pruned(
        cls,
        graph: FeatureGraph,
        grown: np.ndarray,
        features: np.ndarray,
        price: float,
        errors: Sequence[float],
    ) -> "Tree":
        """`features` numbers the columns of `grown`. `errors` is as `try_prices` gives it."""
        nodes = prune(grown, price)
        is_inner = nodes[:, COLUMN] >= 0
        used, nodes[is_inner, COLUMN] = np.unique(nodes[is_inner, COLUMN], return_inverse=True)
        return cls(graph, nodes, features[used].tolist(), price, errors[0], errors[1])

    @cached_property
    def depth(self) -> int:
        """An estimate: a multiplexer is two levels of gates, and one beside a leaf."""
        selects, depths = self.graph.depths(self.features), [-1] * len(self.nodes)
        for node, (column, child) in reversed(list(enumerate(self.nodes[:, :2].tolist()))):
            if column >= 0:
                below = [depth for depth in depths[child : child + 2] if depth >= 0]
                depths[node] = max([selects[self.features[column]], *below]) + len(below)
        return max(0, depths[0])

    @cached_property
    def gates(self) -> int:
        """An estimate: a multiplexer is three gates, one beside a leaf, and none between two."""
        is_inner = self.nodes[:, COLUMN] >= 0
        children = self.nodes[is_inner, CHILD]
        inner_children = is_inner[children].astype(int) + is_inner[children + 1]
        return int(np.array([0, 1, 3])[inner_children].sum()) + self.graph.gates(self.features)

    @property
    def composites(self) -> list[int]:
        return [each for each in self.graph.cone(self.features) if each in self.graph.composites]

    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        columns = self.graph.evaluate(self.features, tests)
        return leaf_values(self.nodes)[leaves_reached(self.nodes, columns, columns, rows)]

    def build(self, builder: Builder, fields: list[list[int]]) -> int:
        features = self.graph.build(self.features, builder, fields)
        builder.stage = Stage.LOGIC
        literals = leaf_values(self.nodes).astype(int).tolist()
        for node, (column, child) in reversed(list(enumerate(self.nodes[:, :2].tolist()))):
            if column >= 0:
                select = features[self.features[column]]
                literals[node] = builder.mux(select, literals[child], literals[child + 1])
        return literals[0]


class HeldOut:
    """Rows that judge the models of one bit. `sides` is -1 where the bit is not given."""

    def __init__(self, sides: np.ndarray, weights: np.ndarray) -> None:
        self._sides, self._weights = np.maximum(sides, 0), weights * (sides >= 0)

    def __len__(self) -> int:
        return len(self._sides)

    def errors(self, answers: np.ndarray) -> float:
        return float(self._weights[answers != self._sides].sum())

    def try_prices(
        self, nodes: np.ndarray, tests: np.ndarray, extra: np.ndarray, prices: np.ndarray
    ) -> list[list[float]]:
        """Training errors, errors on these rows, and leaves, of the tree pruned at each price."""
        leaves = leaves_reached(nodes, tests, extra, len(self._sides))
        held_out = np.bincount(2 * leaves + self._sides, self._weights, 2 * len(nodes))
        return try_prices(nodes, held_out.reshape(-1, 2).astype(float), prices).tolist()


class BitProblem:
    """One bit to learn. `targets` has its value for each label, or -1 where it is not given."""

    def __init__(self, bank: FeatureBank, rows: PackedRows, targets: np.ndarray) -> None:
        self.bank = bank
        self.rows = rows
        self.labels = targets[rows.train_labels]
        self.sides = pack(self.labels == np.arange(2)[:, None])
        self.table = n_log_n(len(rows.train_labels))
        self.valid = HeldOut(targets[rows.valid_labels], rows.valid_weights)
        self.train_tests, self.valid_tests = np.split(rows.tests, [rows.train_words])

    def grow(self, tests: np.ndarray, extra: np.ndarray, charges: np.ndarray) -> np.ndarray:
        return grow(tests, extra, self.sides, charges, self.table)

    def prune(
        self,
        nodes: np.ndarray,
        tests: np.ndarray,
        extra: np.ndarray,
        graph: FeatureGraph,
        features: np.ndarray,
        prices: np.ndarray = PRICES,
    ) -> Tree:
        """Prune a grown tree at the price that does best on the validation rows.

        `features` numbers the columns of `tests` and `extra`, on which the tree was grown.
        """
        start = self.rows.train_words
        results = self.valid.try_prices(nodes, tests[start:], extra[start:], prices)
        best = min(range(len(prices)), key=lambda index: merit(*results[index][1:]))
        if results[best][0]:
            # Several prices give this tree. The rows are noisy, and at the lowest of those prices
            # the last fit, which has no rows to stop it, would learn the noise.
            best += results.count(results[best]) // 2
        return Tree.pruned(graph, nodes, features, prices[best], results[best])
