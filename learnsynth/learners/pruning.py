"""Cost-complexity pruning: a subtree stays if it saves more than `price` errors a leaf."""

import numpy as np

from learnsynth.bits.jit import allocating_routine, kernel
from learnsynth.learners.growing import CHILD, COLUMN, NEGATIVES, POSITIVES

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
