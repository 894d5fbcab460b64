"""XORs of tests that tell the label. No part of a parity tells anything, so no move finds one."""

import math
from collections.abc import Iterator

import numpy as np

from learnsynth.bits.jit import kernel, popcount
from learnsynth.bits.packing import pack, unpack
from learnsynth.bits.randomness import below, random_row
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
