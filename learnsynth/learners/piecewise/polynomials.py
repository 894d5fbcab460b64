"""Integer polynomials as the circuit adds them up, and the kernel that fits one to a segment.

A term is a coefficient times a word: a fraction of `POINT` bits that is made from the input. The
coefficient is stored as radix-4 digits from -1 to 2, so each digit selects one truncated row of
the product: 0, the word, twice the word or its complement.
"""

from typing import Any

import numpy as np

from learnsynth._utils.jit import kernel, routine

POINT = 56
# The rows of `terms`: the width of the lowest row of a product, the number of digits, -1 where the
# digits go from -2 to 1, and the bits of the word that can be 1.
BITS, DIGITS, SIGN, LIVE = range(4)

_FIRST_CELLS, _MAX_CELLS = 24, 64
_MAX_MOVES = 32


@routine
def split_digit(coefficient: Any, sign: int) -> tuple[Any, Any]:
    """The lowest digit and the rest. It also takes an array of coefficients."""
    digit = sign * ((sign * coefficient + 1 & 3) - 1)
    return digit, coefficient - digit >> 2


@routine
def _value(words: np.ndarray, cell: int, terms: np.ndarray, coefficients: np.ndarray) -> int:
    total = 0
    for term in range(len(coefficients)):
        rest, shift = coefficients[term], POINT - terms[BITS, term]
        while rest:
            digit, rest = split_digit(rest, terms[SIGN, term])
            if digit:
                word = words[term, cell] ^ terms[LIVE, term] if digit < 0 else words[term, cell]
                total += word >> shift + 1 - abs(digit)
            shift -= 2
    return total


@kernel
def evaluate(words: np.ndarray, terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """int64 (cells,): the sum of the rows, for `words` (terms, cells)."""
    sums = np.empty(words.shape[1], np.int64)
    for cell in range(len(sums)):
        sums[cell] = _value(words, cell, terms, coefficients)
    return sums


@routine
def _clipped(coefficient: int, terms: np.ndarray, term: int) -> int:
    third, sign = ((1 << 2 * terms[DIGITS, term]) - 1) // 3, terms[SIGN, term]
    return sign * max(-third, min(2 * third, sign * coefficient))


@kernel
def fit(
    words: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    terms: np.ndarray,
    moves: np.ndarray,
    step: int,
    coefficients: np.ndarray,
) -> tuple[int, int]:
    """Change `coefficients` until a constant brings the sum from `low` to `high` in every cell.

    Gives the least and the greatest such constant that `step` divides, or else a pair in the wrong
    order. It is an exchange method: a descent by `moves` (moves, terms) on a few cells, to which
    each pass over all cells adds the two worst.
    """
    count = min(_FIRST_CELLS, len(low))
    active, trial = np.empty(_MAX_CELLS, np.int64), np.empty(len(coefficients), np.int64)
    for at in range(count):
        active[at] = at
    for _ in range(_MAX_MOVES):
        # The first move is none.
        best, best_gap, is_met = 0, 1 << 62, False
        for move in range(len(moves)):
            for term in range(len(trial)):
                trial[term] = _clipped(coefficients[term] + moves[move, term], terms, term)
            least, most = -1 << 60, 1 << 60
            for at in range(count):
                value = _value(words, active[at], terms, trial)
                least, most = (
                    max(least, low[active[at]] - value),
                    min(most, high[active[at]] - value),
                )
                if least - most > max(0, best_gap):
                    break
            is_met = least <= most & -step
            if is_met or least - most < best_gap:
                best, best_gap = move, least - most
            if is_met:
                break
        for term in range(len(trial)):
            coefficients[term] = _clipped(coefficients[term] + moves[best, term], terms, term)
        if is_met:
            least, most = -1 << 60, 1 << 60
            for cell in range(len(low)):
                value = _value(words, cell, terms, coefficients)
                if low[cell] - value > least:
                    least, active[count] = low[cell] - value, cell
                if high[cell] - value < most:
                    most, active[count + 1] = high[cell] - value, cell
            if least <= most & -step:
                return least + step - 1 & -step, most & -step
            count += 2
        if count + 2 > _MAX_CELLS or not (is_met or best):
            break
    return 1, 0
