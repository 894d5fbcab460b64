"""The `graph` learner: a decision graph that reads its tests in one learned order.

In one order, equal subtrees recur, and the builder makes one node of them. A gap between the rows
is also closed at its roundest place, which suits functions of binary numbers.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from learnsynth._utils.bits import unpack
from learnsynth._utils.jit import kernel
from learnsynth.learners.bitwise import learn_bitwise
from learnsynth.learners.composites import FeatureGraph
from learnsynth.learners.pareto import prunings
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import (
    CHILD,
    COLUMN,
    NEGATIVES,
    POSITIVES,
    PRICES,
    BitProblem,
    Tree,
    try_prices,
)

_MOST_TESTS = 24
_ROWS_TO_SIFT_BY, _MOST_PASSES = 1 << 14, 6
# The errors that a leaf is worth while orders are compared.
_SIFTING_PRICE = 0.9


class GraphLearner:
    smaller = staticmethod(prunings)

    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Tree]:
        """A graph after each pass of Rudell's sifting, which moves each test to its best place."""
        tests = _busiest_tests(bit)
        bits, labels = _rows(bit, tests, _ROWS_TO_SIFT_BY)

        def cost(order: Sequence[int]) -> float:
            tree = _grow(bits, labels, order)
            prices = np.array([_SIFTING_PRICE])
            errors, _, leaves = try_prices(tree, np.zeros((len(tree), 2)), prices)[0]
            return errors + _SIFTING_PRICE * leaves

        order = list(range(len(tests)))
        for _ in range(_MOST_PASSES):
            before = order
            for test in before:
                if not problem.stop:
                    rest = [each for each in order if each != test]
                    moved = ([*rest[:at], test, *rest[at:]] for at in range(len(order)))
                    order = min([order, *moved], key=cost)
            yield _graph(bit, tests[order], PRICES)
            if order == before:
                return

    def refit(self, bit: BitProblem, problem: Problem, model: Tree) -> Tree:
        return _graph(bit, np.array(model.features, np.int64), np.array([model.price]))


def _busiest_tests(bit: BitProblem) -> np.ndarray:
    """Those that an unordered tree asks of most rows."""
    tests = bit.rows.tests
    tree = bit.grow(tests, np.empty((len(tests), 0), np.uint64), np.zeros(len(bit.bank), np.int64))
    inner = tree[tree[:, COLUMN] >= 0]
    asked = np.bincount(inner[:, COLUMN], inner[:, NEGATIVES] + inner[:, POSITIVES])
    return np.argsort(-asked, kind="stable")[: min(_MOST_TESTS, np.count_nonzero(asked))]


def _rows(bit: BitProblem, tests: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The tests (tests, rows) and the labels, on up to about `most` of the rows that have one."""
    rows = np.flatnonzero(bit.labels >= 0)
    rows = rows[:: max(1, len(rows) // most)]
    bits = unpack(bit.train_tests[:, tests].T, len(bit.labels))
    return np.ascontiguousarray(bits[:, rows]), bit.labels[rows].astype(np.uint32)


def _graph(bit: BitProblem, order: np.ndarray, prices: np.ndarray) -> Tree:
    """Its `features` keep the order."""
    tree = _grow(*_rows(bit, order, len(bit.labels)), range(len(order)))
    columns = np.ascontiguousarray(bit.rows.tests[:, order])
    return bit.prune(tree, columns, columns, FeatureGraph(bit.bank), order, prices)


def _grow(bits: np.ndarray, labels: np.ndarray, order: Sequence[int]) -> np.ndarray:
    keys = _keys(bits, labels, np.array(order, np.int64))
    keys.sort()
    return _tree_of(keys, len(order))


@kernel
def _keys(bits: np.ndarray, labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each row as a number: the first test is its top bit, and the label its lowest."""
    keys = labels.copy()
    for level in range(len(order)):
        test, shift = bits[order[level]], np.uint32(len(order) - level)
        for row in range(len(keys)):
            keys[row] |= np.uint32(test[row]) << shift
    return keys


@kernel
def _tree_of(keys: np.ndarray, levels: int) -> np.ndarray:
    """As `grow` gives it, with levels for columns. A node is a run of the sorted keys."""
    positives = np.zeros(len(keys) + 1, np.int64)
    for row in range(len(keys)):
        positives[row + 1] = positives[row] + (keys[row] & 1)
    tree, runs = (
        np.empty((2 * len(keys) + 1, 4), np.int64),
        np.empty((2 * len(keys) + 1, 2), np.int64),
    )
    runs[0, 0], runs[0, 1], node, size = 0, len(keys), 0, 1
    while node < size:
        start, end = runs[node, 0], runs[node, 1]
        ones = positives[end] - positives[start]
        tree[node, NEGATIVES], tree[node, POSITIVES] = end - start - ones, ones
        tree[node, COLUMN], tree[node, CHILD] = -1, 0
        if 0 < ones < end - start and keys[start] >> 1 != keys[end - 1] >> 1:
            shift = levels
            while keys[start] >> shift == keys[end - 1] >> shift:
                shift -= 1
            low, middle = start, end - 1
            while middle - low > 1:
                half = (low + middle) >> 1
                low, middle = (low, half) if keys[half] >> shift & 1 else (half, middle)
            tree[node, COLUMN], tree[node, CHILD] = levels - shift, size
            runs[size, 0], runs[size, 1] = start, middle
            runs[size + 1, 0], runs[size + 1, 1] = middle, end
            size += 2
        node += 1
    return tree[:size]


learn_graph = partial(learn_bitwise, GraphLearner())
