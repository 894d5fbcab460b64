"""A model of one bit: a pruned tree over features, and the rows that it is fitted to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.bits.counting import n_log_n
from learnsynth.bits.packing import pack
from learnsynth.learners.bank import FeatureBank, PackedRows
from learnsynth.learners.features import FeatureGraph
from learnsynth.learners.growing import CHILD, COLUMN, NEGATIVES, POSITIVES, grow
from learnsynth.learners.problem import merit
from learnsynth.learners.pruning import PRICES, leaves_reached, prune, try_prices
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


def leaf_values(tree: np.ndarray) -> np.ndarray:
    return tree[:, POSITIVES] > tree[:, NEGATIVES]


@dataclass(frozen=True, eq=False)
class Tree:
    """The columns that `nodes` test index `features`. It was pruned at `price`."""

    graph: FeatureGraph
    nodes: np.ndarray
    features: list[int]
    price: float
    train_errors: float
    valid_errors: float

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

    @cached_property
    def rank(self) -> tuple[float, float, int]:
        """Lower is better. With no validation error, the data look clean and every row counts."""
        return merit(self.valid_errors, self.gates), self.train_errors, self.gates

    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        """The bit for each row, from the bank's packed tests."""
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


class BitProblem:
    """One bit to learn. `targets` has its value for each label, or -1 where it is not given."""

    def __init__(self, bank: FeatureBank, rows: PackedRows, targets: np.ndarray) -> None:
        self.bank = bank
        self.rows = rows
        self.sides = pack(targets[rows.train_labels] == np.arange(2)[:, None])
        self.table = n_log_n(len(rows.train_labels))
        valid = targets[rows.valid_labels]
        self._valid_sides = np.maximum(valid, 0)
        self._valid_weights = rows.valid_weights * (valid >= 0)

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
        leaves = leaves_reached(nodes, tests[start:], extra[start:], len(self._valid_sides))
        held_out = np.bincount(2 * leaves + self._valid_sides, self._valid_weights, 2 * len(nodes))
        results = try_prices(nodes, held_out.reshape(-1, 2).astype(float), prices).tolist()
        best = min(range(len(prices)), key=lambda index: merit(*results[index][1:]))
        if results[best][0]:
            # Several prices give this tree. The rows are noisy, and at the lowest of those prices
            # the last fit, which has no rows to stop it, would learn the noise.
            best += results.count(results[best]) // 2
        pruned = prune(nodes, prices[best])
        is_inner = pruned[:, COLUMN] >= 0
        used, pruned[is_inner, COLUMN] = np.unique(pruned[is_inner, COLUMN], return_inverse=True)
        return Tree(graph, pruned, features[used].tolist(), prices[best], *results[best][:2])
