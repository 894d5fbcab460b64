"""A truth table applied to packed rows."""

import numpy as np

from learnsynth.bits.jit import inlined, routine


@routine
def apply_table(
    table: np.uint64, operands: np.ndarray, nets: np.ndarray, target: int, start: int, end: int
) -> None:
    """On these words, set row `target` of `nets` (nets, words) to `table` of six rows.

    Row 0 must be zeros: it stands for an operand that is not used.
    """
    a, b, result = nets[operands[0]], nets[operands[1]], nets[target]
    # Unsigned indices spare the check for a negative one.
    words = range(np.uint64(start), np.uint64(end))
    if not operands[2] | operands[3] | operands[4] | operands[5]:
        for at in words:
            result[at] = _of_two(table, 0, a[at], b[at])
        return
    c, d, e, f = nets[operands[2]], nets[operands[3]], nets[operands[4]], nets[operands[5]]
    if not operands[4] | operands[5]:
        for at in words:
            result[at] = _of_four(table, 0, a[at], b[at], c[at], d[at])
        return
    for at in words:
        four = a[at], b[at], c[at], d[at]
        low = _mux(e[at], _of_four(table, 0, *four), _of_four(table, 16, *four))
        high = _mux(e[at], _of_four(table, 32, *four), _of_four(table, 48, *four))
        result[at] = _mux(f[at], low, high)


@inlined
def _mux(select: np.uint64, low: np.uint64, high: np.uint64) -> np.uint64:
    return low ^ (select & (low ^ high))


@inlined
def _entry(table: np.uint64, row: int) -> np.uint64:
    return np.uint64(0) - (table >> np.uint64(row) & np.uint64(1))


@inlined
def _of_two(table: np.uint64, row: int, a: np.uint64, b: np.uint64) -> np.uint64:
    low = _mux(a, _entry(table, row), _entry(table, row + 1))
    return _mux(b, low, _mux(a, _entry(table, row + 2), _entry(table, row + 3)))


@inlined
def _of_four(
    table: np.uint64, row: int, a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64
) -> np.uint64:
    low = _mux(c, _of_two(table, row, a, b), _of_two(table, row + 4, a, b))
    return _mux(d, low, _mux(c, _of_two(table, row + 8, a, b), _of_two(table, row + 12, a, b)))
