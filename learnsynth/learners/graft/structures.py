"""Circuits to start from, for structure that no small move reveals: parities and counts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from learnsynth._utils.bits import BIT, entropy, pack, unpack
from learnsynth._utils.jit import kernel, popcount, routine
from learnsynth._utils.kernel_random import below, random_row
from learnsynth.learners.graft.annealer import Found, Search
from learnsynth.learners.graft.wiring import from_netlist
from learnsynth.logic.arithmetic import add_up
from learnsynth.logic.builder import Builder

# In operations on words, at an effort of 1.
_TRIPLE_WORK, _ELIMINATION_WORK = 4e8, 1e8
_FEWEST_WORDS = 8


def find_parities(
    bits: np.ndarray, labels: np.ndarray, effort: float, generator: np.random.Generator
) -> Iterator[np.ndarray]:
    """Sets of columns of `bits` (rows, tests) whose XOR is near the label or its inverse.

    The rows must be in random order, as only the first are read.
    """
    rows, tests = bits.shape
    # A column of ones makes a pair a triple too.
    columns = np.column_stack([bits, np.ones(rows, bool)])
    words = max(_FEWEST_WORDS, int(effort * _TRIPLE_WORK / max(1, math.comb(tests + 1, 3))))
    some = slice(0, 64 * words)
    packed = np.ascontiguousarray(pack(columns[some].T).T)
    triple = _best_triple(packed, pack(labels[some]), len(labels[some]))
    yield triple[triple < tests]

    some = slice(0, min(rows, tests + 64 * _FEWEST_WORDS))
    # After its values, each column has the set of original columns that it is the XOR of.
    values = pack(np.column_stack([columns[some], labels[some]]).T)
    matrix = np.hstack([values, pack(np.eye(tests + 2, dtype=bool))])
    pivots = tests + 1 + min(int(effort * _ELIMINATION_WORK / matrix.size), 100 * tests)
    state = generator.integers(1 << 63, size=1, dtype=np.uint64)
    chosen = _eliminate(matrix, values.shape[1], pivots, state)
    yield np.flatnonzero(unpack(chosen, tests))


def build_parity(builder: Builder, literals: list[int]) -> int:
    """A balanced tree."""
    literals = list(literals) or [0]
    while len(literals) > 1:
        literals = [*literals[2:], builder.xor(*literals[:2])]
    return literals[0]


@kernel
def _best_triple(columns: np.ndarray, labels: np.ndarray, rows: int) -> np.ndarray:
    """The three of `columns` (words, columns) whose XOR is most correlated with the labels."""
    words, count = columns.shape
    best, most = np.zeros(3, np.int64), -1
    differing = np.empty(count, np.int64)
    for a in range(count):
        for b in range(a):
            tally = differing[:b]
            for c in range(b):
                tally[c] = 0
            for word in range(words):
                line = columns[word]
                rest = labels[word] ^ line[a] ^ line[b]
                for c in range(b):
                    tally[c] += popcount(line[c] ^ rest)
            for c in range(b):
                if abs(rows - 2 * tally[c]) > most:
                    most = abs(rows - 2 * tally[c])
                    best[0], best[1], best[2] = a, b, c
    return best


@kernel
def _eliminate(matrix: np.ndarray, words: int, pivots: int, state: np.ndarray) -> np.ndarray:
    """Gaussian elimination over GF(2) that bears wrong labels. Gives the best set of columns.

    The last line of `matrix` is what is left of the label. Each step makes it fit one more row, and
    once every column has its row, swaps that for another, as Canteaut and Chabaud's decoder does.
    The parity shows when at most one of those rows has a wrong label.
    """
    count, width = len(matrix) - 1, matrix.shape[1]
    left, best, fewest = matrix[count], np.zeros(width - words, np.uint64), 1 << 62
    for step in range(pivots):
        index = step if step < count else below(state, count)
        pivot = matrix[index]
        word, bit = random_row(pivot[:words], state)
        if word < 0:
            continue
        for other in range(count, -1, -1):
            line = matrix[other]
            if other != index and line[word] >> bit & np.uint64(1):
                for place in range(width):
                    line[place] ^= pivot[place]
            keep, wrong = np.uint64(-(other < count)), 0
            for place in range(words):
                wrong += popcount(left[place] ^ line[place] & keep)
            if wrong < fewest:
                fewest = wrong
                for place in range(words, width):
                    best[place - words] = left[place] ^ line[place] & keep
        if not fewest:
            break
    return best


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


_MOST_TESTS, _MOST_ROWS = 1024, 1 << 14


def seeds(
    search: Search, offered: np.ndarray, effort: float, generator: np.random.Generator
) -> Iterator[Found]:
    """Parities and counts of the tests `offered`."""
    if not 2 <= len(offered) <= _MOST_TESTS:
        return
    negatives, positives = unpack(search.sides, 64 * search.sides.shape[1])
    rows = generator.permutation(np.flatnonzero(negatives | positives))[:_MOST_ROWS]
    bits = unpack(search.tests[offered], len(positives))[:, rows].T > 0
    labels = positives[rows] > 0
    builder = Builder(len(search.tests))
    tests = [builder.input(test) for test in offered.tolist()]

    def judged(output: int) -> Found:
        return search.judge(from_netlist(builder.finish([output])))

    for chosen in find_parities(bits, labels, effort, generator):
        parity = build_parity(builder, [tests[index] for index in chosen])
        yield from map(judged, (parity, parity ^ 1))
    for count in find_counts(bits, labels, search.logs):
        yield judged(count.build(builder, tests))
