"""Sums of tests that tell the label: majorities, thresholds and other symmetric functions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from learnsynth.bits.counting import BIT, entropy
from learnsynth.bits.jit import kernel, routine
from learnsynth.logic.arithmetic import add_up
from learnsynth.logic.builder import Builder

_LARGEST_WEIGHT = 7
# The bits that it takes to describe one test of a sum, and the answer for one of its values.
_TERM_BITS, _VALUE_BITS = 8, 2
_MOST_SWEEPS, _POWER_STEPS = 8, 30


class Count(NamedTuple):
    """A test with a negative weight counts where it is 0. `answers` is by sum; -1 if unseen."""

    weights: np.ndarray
    answers: np.ndarray

    def build(self, builder: Builder, tests: list[int]) -> int:
        numbers = [
            [(test ^ (weight < 0)) * (abs(weight) >> place & 1) for place in range(3)]
            for test, weight in zip(tests, self.weights.tolist(), strict=True)
        ]
        total = add_up(builder, numbers, 3)
        # A sum that was never seen gets the answer of the nearest that was.
        seen = np.flatnonzero(self.answers >= 0)
        nearest = np.searchsorted((seen[:-1] + seen[1:]) / 2, np.arange(1 << len(total)))
        level = self.answers[seen[nearest]].tolist()
        for bit in total:
            level = [builder.mux(bit, *pair) for pair in zip(level[::2], level[1::2], strict=True)]
        return level[0]


def find_counts(bits: np.ndarray, labels: np.ndarray, logs: np.ndarray) -> Iterator[Count]:
    """From `bits` (rows, tests). Each guess at the weights is improved one weight at a time."""
    columns, sides = np.ascontiguousarray(bits.T, np.int8), labels.astype(np.int64)
    for weights in _guesses(bits, labels):
        _descend(columns, sides, weights, logs)
        if weights.any():
            weights //= np.gcd.reduce(weights)
            sums = np.einsum("t,tr->r", weights, columns) - weights.clip(max=0).sum()
            rows, positives = np.bincount(sums), np.bincount(sums, sides)
            yield Count(weights, np.where(rows > 0, 2 * positives > rows, -1))


def _guesses(bits: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """All tests alike; by their correlation with the label; and by that of their pairs."""
    signs = 2 * bits.astype(np.int8) - 1
    pull = np.where(labels, len(labels) - labels.sum(), -labels.sum()) / len(labels)

    def along(by_row: np.ndarray) -> np.ndarray:
        # Not a matrix product, whose sums would depend on the number of threads.
        return np.einsum("r,rt->t", by_row.astype(np.float32), signs)

    def rounded(direction: np.ndarray, largest: int) -> np.ndarray:
        return np.rint(direction * largest / (np.abs(direction).max() + 1e-9)).astype(np.int64)

    yield np.ones(bits.shape[1], np.int64)
    yield from (rounded(along(pull), largest) for largest in (1, _LARGEST_WEIGHT))
    direction = along(pull)
    for _ in range(_POWER_STEPS):
        direction = along(pull * np.einsum("rt,t->r", signs, direction))
        direction /= np.abs(direction).max() + 1e-9
    yield rounded(direction, 1)


@kernel
def _descend(columns: np.ndarray, sides: np.ndarray, weights: np.ndarray, logs: np.ndarray) -> None:
    """Change `weights` while that shortens the description of the labels, given the sum."""
    tests, rows = columns.shape
    middle = _LARGEST_WEIGHT * (tests + 2)
    sums = np.full(rows, middle)
    for test in range(tests):
        _add(sums, columns[test], weights[test])
    # By the sum without one test, that test, and the label.
    counts = np.zeros((2 * middle + 1, 2, 2), np.int64)
    for _ in range(_MOST_SWEEPS):
        changed = False
        for test in range(tests):
            column, weight, low, high = columns[test], weights[test], 2 * middle, 0
            for row in range(rows):
                rest = sums[row] - weight * column[row]
                counts[rest, column[row], sides[row]] += 1
                low, high = min(low, rest), max(high, rest)
            best, least = weight, _length(counts, low, high, weight, logs)
            for other in range(-_LARGEST_WEIGHT, _LARGEST_WEIGHT + 1):
                length = _length(counts, low, high, other, logs)
                if length < least:
                    best, least = other, length
            counts[low : high + 1] = 0
            if best != weight:
                _add(sums, column, best - weight)
                weights[test], changed = best, True
        if not changed:
            return


@routine
def _add(sums: np.ndarray, column: np.ndarray, weight: int) -> None:
    for row in range(len(sums)):
        sums[row] += weight * column[row]


@routine
def _length(counts: np.ndarray, low: int, high: int, weight: int, logs: np.ndarray) -> int:
    """In units of 1/`BIT`, with the test at this weight."""
    length = _TERM_BITS * BIT * (weight != 0)
    for total in range(low - _LARGEST_WEIGHT, high + _LARGEST_WEIGHT + 1):
        negatives = counts[total, 0, 0] + counts[total - weight, 1, 0]
        positives = counts[total, 0, 1] + counts[total - weight, 1, 1]
        if negatives + positives:
            length += entropy(logs, negatives, positives) + _VALUE_BITS * BIT
    return length
