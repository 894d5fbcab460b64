"""Decision trees for one bit: ID3 on packed rows, and cost-complexity pruning."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth._utils.bits import add_ones, entropy, n_log_n, pack
from learnsynth._utils.jit import allocating_routine, kernel, popcount, routine
from learnsynth.learners.composites import FeatureGraph
from learnsynth.learners.features import FeatureBank, PackedRows
from learnsynth.learners.problem import merit
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


class BitModel(ABC):
    train_errors: float
    valid_errors: float

    @cached_property
    @abstractmethod
    def gates(self) -> int:
        """An estimate, with the comparators that it reads."""

    @cached_property
    @abstractmethod
    def depth(self) -> int:
        """An estimate, in levels of gates."""

    @abstractmethod
    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        """The bit for each row, from the bank's packed tests."""

    @abstractmethod
    def build(self, builder: Builder, fields: list[list[int]]) -> int:
        """The literal of the bit."""

    @property
    def counts(self) -> dict[str, int]:
        """Figures for the report, which sums them over the bits."""
        return {}

    @cached_property
    def rank(self) -> tuple[float, float, int]:
        """Lower is better. With no validation error, the data look clean and every row counts."""
        return merit(self.valid_errors, self.gates), self.train_errors, self.gates


# The columns of a tree's array. A leaf tests column -1; the child for 1 follows the child for 0.
COLUMN, CHILD, NEGATIVES, POSITIVES = range(4)


@kernel
def grow(
    tests: np.ndarray, extra: np.ndarray, sides: np.ndarray, charges: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """Split until every leaf is pure or cannot be split. Gives int64 (nodes, 4), parents first.

    The columns of `tests` and then of `extra`, both (words, columns), are the features. `sides`
    (2, words) marks the negative and the positive rows. A split on a column must gain its entry of
    `charges` more than another. `table` is `n_log_n`.
    """
    words, first = sides.shape[1], tests.shape[1]
    columns = first + extra.shape[1]
    negatives = positives = 0
    for word in range(words):
        negatives += popcount(sides[0, word])
        positives += popcount(sides[1, word])
    tree = np.empty((2 * (negatives + positives) + 1, 4), np.int64)
    _set_leaf(tree, 0, negatives, positives)

    # A stack of open nodes. The smaller child goes on top, so it is only log2(rows) high; the
    # larger takes its parent's place, and its counts come by subtraction.
    height = 2
    while 1 << (height - 2) < negatives + positives:
        height += 1
    nodes, lengths = np.zeros(height, np.int64), np.zeros(height, np.int64)
    places, masks = np.empty((height, words), np.int64), np.empty((height, words), np.uint64)
    counts = np.empty((height, 2, columns), np.int64)
    for word in range(words):
        places[0, word], masks[0, word] = word, sides[0, word] | sides[1, word]
    lengths[0] = words
    count_ones(tests, extra, sides, places[0], masks[0], counts[0])

    size, top = 1, 0
    while top >= 0:
        node = nodes[top]
        negatives, positives = tree[node, NEGATIVES], tree[node, POSITIVES]
        best = -1
        if negatives and positives:
            best = _best_column(counts[top], negatives, positives, charges, table)
        if best < 0:
            top -= 1
            continue
        high_negatives, high_positives = counts[top, 0, best], counts[top, 1, best]
        tree[node, COLUMN], tree[node, CHILD] = best, size
        _set_leaf(tree, size, negatives - high_negatives, positives - high_positives)
        _set_leaf(tree, size + 1, high_negatives, high_positives)
        smaller = 1 if 2 * (high_negatives + high_positives) < negatives + positives else 0
        nodes[top], nodes[top + 1] = size + 1 - smaller, size + smaller
        size += 2

        kept = moved = 0
        for entry in range(lengths[top]):
            word, mask = places[top, entry], masks[top, entry]
            value = tests[word, best] if best < first else extra[word, best - first]
            leaving = mask & (value if smaller else ~value)
            places[top + 1, moved], masks[top + 1, moved] = word, leaving
            places[top, kept], masks[top, kept] = word, mask ^ leaving
            moved += leaving != 0
            kept += leaving != mask
        lengths[top], lengths[top + 1] = kept, moved
        top += 1
        count_ones(tests, extra, sides, places[top, :moved], masks[top, :moved], counts[top])
        for side in range(2):
            parent, child = counts[top - 1, side], counts[top, side]
            for column in range(columns):
                parent[column] -= child[column]
    return tree[:size].copy()


@routine
def _set_leaf(tree: np.ndarray, node: int, negatives: int, positives: int) -> None:
    tree[node, COLUMN], tree[node, CHILD] = -1, 0
    tree[node, NEGATIVES], tree[node, POSITIVES] = negatives, positives


@routine
def count_ones(
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fill `counts` (2, columns) with each column's ones among some negative and positive rows.

    The rows are those that `masks` marks in the words `places`.
    """
    first = tests.shape[1]
    for side in range(2):
        for column in range(counts.shape[1]):
            counts[side, column] = 0
        of_tests, of_extra = counts[side, :first], counts[side, first:]
        for entry in range(len(places)):
            word = places[entry]
            mask = masks[entry] & sides[side, word]
            if mask:
                add_ones(tests[word], mask, of_tests)
                add_ones(extra[word], mask, of_extra)


@routine
def _best_column(
    counts: np.ndarray, negatives: int, positives: int, charges: np.ndarray, table: np.ndarray
) -> int:
    """The column that leaves the least entropy, or -1 if none parts the rows."""
    best, least = -1, 1 << 62
    for column in range(counts.shape[1]):
        high_negatives, high_positives = counts[0, column], counts[1, column]
        left = charges[column] + entropy(table, high_negatives, high_positives)
        left += entropy(table, negatives - high_negatives, positives - high_positives)
        if left < least and 0 < high_negatives + high_positives < negatives + positives:
            best, least = column, left
    return best


PRICES = np.concatenate([[0.0, 0.7], np.outer(2.0 ** np.arange(12), (1, 1.5)).ravel(), [np.inf]])


@kernel
def leaves_reached(tree: np.ndarray, tests: np.ndarray, extra: np.ndarray, rows: int) -> np.ndarray:
    """The leaf that each row ends in. `tests` and `extra` are as for `grow`."""
    first = tests.shape[1]
    leaves = np.empty(rows, np.int64)
    for row in range(rows):
        node, word, bit = 0, row >> 6, np.uint64(row & 63)
        while tree[node, COLUMN] >= 0:
            column = tree[node, COLUMN]
            value = tests[word, column] if column < first else extra[word, column - first]
            node = tree[node, CHILD] + np.int64(value >> bit & np.uint64(1))
        leaves[row] = node
    return leaves


@kernel
def try_prices(tree: np.ndarray, held_out: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Training errors, held-out errors and leaves, (prices, 3), of the tree pruned at each price.

    `held_out` (nodes, 2) has the weight of the negative and positive rows that end in each leaf.
    """
    for node in range(len(tree) - 1, -1, -1):
        if tree[node, COLUMN] >= 0:
            child = tree[node, CHILD]
            for side in range(2):
                held_out[node, side] = held_out[child, side] + held_out[child + 1, side]
    results = np.empty((len(prices), 3))
    for index in range(len(prices)):
        totals = _subtree_totals(tree, held_out, prices[index])
        for figure in range(3):
            results[index, figure] = totals[0, figure]
    return results


@allocating_routine
def _subtree_totals(tree: np.ndarray, held_out: np.ndarray, price: float) -> np.ndarray:
    """The figures of `try_prices` below each node."""
    totals = np.empty((len(tree), 3))
    for node in range(len(tree) - 1, -1, -1):
        wrong = 0 if tree[node, POSITIVES] > tree[node, NEGATIVES] else 1
        errors = tree[node, NEGATIVES + wrong]
        totals[node, 0], totals[node, 1], totals[node, 2] = errors, held_out[node, wrong], 1
        if tree[node, COLUMN] >= 0:
            low, high = tree[node, CHILD], tree[node, CHILD] + 1
            saved = errors - totals[low, 0] - totals[high, 0]
            if saved > price * (totals[low, 2] + totals[high, 2] - 1):
                for figure in range(3):
                    totals[node, figure] = totals[low, figure] + totals[high, figure]
    return totals


@kernel
def prune(tree: np.ndarray, price: float) -> np.ndarray:
    totals = _subtree_totals(tree, np.zeros((len(tree), 2)), price)
    sources = np.zeros(len(tree), np.int64)
    pruned = np.empty((2 * int(totals[0, 2]) - 1, 4), np.int64)
    size = 1
    for node in range(len(pruned)):
        source = sources[node]
        for column in range(4):
            pruned[node, column] = tree[source, column]
        if totals[source, 2] == 1:
            pruned[node, COLUMN], pruned[node, CHILD] = -1, 0
        else:
            pruned[node, CHILD] = size
            sources[size], sources[size + 1] = tree[source, CHILD], tree[source, CHILD] + 1
            size += 2
    return pruned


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
