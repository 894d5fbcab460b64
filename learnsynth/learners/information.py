"""Mutual information between the target and sets of features, for Muesli.

Entropies are summed over rows and in units of 1/`BIT`, so less entropy is more information.
"""

from typing import NamedTuple

import numpy as np

from learnsynth.bits.counting import entropy
from learnsynth.bits.jit import kernel, popcount, routine
from learnsynth.learners.growing import count_ones

# Up to complement, the functions that depend on both of two inputs.
PAIR_TABLES = (0b0001, 0b0010, 0b0100, 0b1000, 0b0110)


class Cells(NamedTuple):
    """Rows grouped by the values of some features. Cells of one label are left out.

    Cell c is the rows that `masks` marks in the words `places`, from `starts[c]` to `starts[c+1]`.
    """

    starts: np.ndarray
    places: np.ndarray
    masks: np.ndarray

    @classmethod
    def of_all(cls, sides: np.ndarray) -> "Cells":
        words = sides.shape[1]
        return cls(np.array([0, words]), np.arange(words), sides[0] | sides[1])

    def split(self, column: np.ndarray, sides: np.ndarray) -> "Cells":
        return Cells(*_split(*self, np.ascontiguousarray(column), sides))


@kernel
def _split(
    starts: np.ndarray, places: np.ndarray, masks: np.ndarray, column: np.ndarray, sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    new_starts = np.zeros(2 * len(starts), np.int64)
    new_places, new_masks = (
        np.empty(2 * len(places), np.int64),
        np.empty(2 * len(places), np.uint64),
    )
    cells = 0
    for cell in range(len(starts) - 1):
        for value in range(2):
            end = new_starts[cells]
            negatives = positives = np.uint64(0)
            for entry in range(starts[cell], starts[cell + 1]):
                word = places[entry]
                mask = masks[entry] & (column[word] if value else ~column[word])
                new_places[end], new_masks[end] = word, mask
                end += mask != 0
                negatives |= mask & sides[0, word]
                positives |= mask & sides[1, word]
            if negatives and positives:
                cells += 1
                new_starts[cells] = end
    end = new_starts[cells]
    return new_starts[: cells + 1], new_places[:end], new_masks[:end]


@routine
def _count_cell(
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    counts: np.ndarray,
) -> tuple[int, int]:
    """`count_ones`, which also gives the cell's negatives and positives."""
    count_ones(tests, extra, sides, places, masks, counts)
    negatives = positives = 0
    for entry in range(len(places)):
        negatives += popcount(masks[entry] & sides[0, places[entry]])
        positives += popcount(masks[entry] & sides[1, places[entry]])
    return negatives, positives


@routine
def _parted(
    table: np.ndarray, negatives: int, positives: int, some_negatives: int, some_positives: int
) -> int:
    """The entropy of a cell once some of its rows are parted from the others."""
    others = entropy(table, negatives - some_negatives, positives - some_positives)
    return others + entropy(table, some_negatives, some_positives)


@kernel
def entropy_with_each(
    starts: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    """The entropy that is left, given the cells and each column of `tests` and `extra`."""
    columns = tests.shape[1] + extra.shape[1]
    left, counts = np.zeros(columns, np.int64), np.empty((2, columns), np.int64)
    for cell in range(len(starts) - 1):
        start, end = starts[cell], starts[cell + 1]
        negatives, positives = _count_cell(
            tests, extra, sides, places[start:end], masks[start:end], counts
        )
        for column in range(columns):
            left[column] += _parted(
                table, negatives, positives, counts[0, column], counts[1, column]
            )
    return left


@kernel
def entropy_with_pairs(
    starts: np.ndarray,
    places: np.ndarray,
    masks: np.ndarray,
    tests: np.ndarray,
    extra: np.ndarray,
    sides: np.ndarray,
    table: np.ndarray,
    active: np.ndarray,
) -> np.ndarray:
    """The same, (columns, 5), for each of `PAIR_TABLES` on the feature `active` and a column."""
    columns = tests.shape[1] + extra.shape[1]
    left = np.zeros((columns, 5), np.int64)
    off, on = np.empty((2, columns), np.int64), np.empty((2, columns), np.int64)
    off_masks, on_masks = np.empty(len(masks), np.uint64), np.empty(len(masks), np.uint64)
    for entry in range(len(masks)):
        on_masks[entry] = masks[entry] & active[places[entry]]
        off_masks[entry] = masks[entry] ^ on_masks[entry]
    for cell in range(len(starts) - 1):
        start, end = starts[cell], starts[cell + 1]
        words = places[start:end]
        off_negatives, off_positives = _count_cell(
            tests, extra, sides, words, off_masks[start:end], off
        )
        on_negatives, on_positives = _count_cell(
            tests, extra, sides, words, on_masks[start:end], on
        )
        whole = off_negatives + on_negatives, off_positives + on_positives
        for column in range(columns):
            neither = off_negatives - off[0, column], off_positives - off[1, column]
            first = on_negatives - on[0, column], on_positives - on[1, column]
            second = off[0, column], off[1, column]
            left[column, 0] += _parted(table, *whole, *neither)
            left[column, 1] += _parted(table, *whole, *first)
            left[column, 2] += _parted(table, *whole, *second)
            left[column, 3] += _parted(table, *whole, on[0, column], on[1, column])
            left[column, 4] += _parted(table, *whole, first[0] + second[0], first[1] + second[1])
    return left


@kernel
def point_counts(
    starts: np.ndarray, places: np.ndarray, masks: np.ndarray, inputs: np.ndarray, sides: np.ndarray
) -> np.ndarray:
    """The rows (points, cells, 2) at each point of the space of `inputs` (words, features)."""
    counts = np.zeros((1 << inputs.shape[1], len(starts) - 1, 2), np.int64)
    for cell in range(len(starts) - 1):
        for entry in range(starts[cell], starts[cell + 1]):
            word = places[entry]
            for point in range(len(counts)):
                mask = masks[entry]
                for index in range(inputs.shape[1]):
                    mask &= inputs[word, index] if point >> index & 1 else ~inputs[word, index]
                for side in range(2):
                    counts[point, cell, side] += popcount(mask & sides[side, word])
    return counts


@kernel
def kernighan_lin(counts: np.ndarray, table: np.ndarray, chosen: np.ndarray) -> int:
    """Improve the partition `chosen` (points,) of `point_counts` in place, and give its entropy.

    A pass moves every point once, the best move first even if it loses, and keeps the best state
    on the way. That gets out of minima that single moves cannot leave.
    """
    points, cells = counts.shape[0], counts.shape[1]
    whole, inside = np.zeros((cells, 2), np.int64), np.zeros((cells, 2), np.int64)
    for point in range(points):
        _add_point(whole, counts[point], 1)
        _add_point(inside, counts[point], 1 if chosen[point] else 0)
    least = _partition_entropy(whole, inside, table)
    order = np.empty(points, np.int64)
    while True:
        locked = np.zeros(points, np.bool_)
        kept_moves = 0
        for move in range(points):
            best, best_left = 0, 1 << 62
            for point in range(points):
                if not locked[point]:
                    _move(inside, counts, chosen, point)
                    left = _partition_entropy(whole, inside, table)
                    _move(inside, counts, chosen, point)
                    if left < best_left:
                        best, best_left = point, left
            _move(inside, counts, chosen, best)
            locked[best], order[move] = True, best
            if best_left < least:
                least, kept_moves = best_left, move + 1
        for move in range(kept_moves, points):
            _move(inside, counts, chosen, order[move])
        if not kept_moves:
            return least


@routine
def _move(inside: np.ndarray, counts: np.ndarray, chosen: np.ndarray, point: int) -> None:
    _add_point(inside, counts[point], -1 if chosen[point] else 1)
    chosen[point] = not chosen[point]


@routine
def _add_point(totals: np.ndarray, counts: np.ndarray, times: int) -> None:
    for cell in range(len(totals)):
        for side in range(2):
            totals[cell, side] += times * counts[cell, side]


@routine
def _partition_entropy(whole: np.ndarray, inside: np.ndarray, table: np.ndarray) -> int:
    left = 0
    for cell in range(len(whole)):
        left += _parted(table, whole[cell, 0], whole[cell, 1], inside[cell, 0], inside[cell, 1])
    return left
