"""The one tree grower: Quinlan's ID3 on packed bits."""

import numpy as np

from learnsynth.bits.counting import add_ones, entropy
from learnsynth.bits.jit import kernel, popcount, routine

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
