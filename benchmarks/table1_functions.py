"""Reconstructions of the 11 functions of Table 1, with the paper's sizes and figures.

Each function takes 0/1 rows. Variables count from 1, and `-` negates one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

PAPER_COLUMNS = ("muesli", "fulfringe", "id3", "cascor")


class Function(NamedTuple):
    name: str
    inputs: int
    examples: int
    paper: tuple[float, float, float, float]
    label: Callable[[np.ndarray], np.ndarray]

    def draw(self, rows, generator):
        bits = generator.integers(0, 2, (rows, self.inputs), np.uint8)
        return bits, self.label(bits).astype(np.int64)


def dnf(text):
    terms = [np.array(term.split(), int) for term in text.split("+")]
    return lambda x: np.any([(x[:, abs(term) - 1] == (term > 0)).all(1) for term in terms], axis=0)


def parity(width):
    return lambda x: x[:, :width].sum(axis=1) % 2


def runs(x, first, terms, width):
    """The OR of `terms` ANDs of `width` consecutive variables, from variable `first` on."""
    return x[:, first - 1 : first - 1 + terms * width].reshape(-1, terms, width).all(2).any(1)


def sm12(x):
    return runs(x, 1, 3, 2) & runs(x, 7, 3, 2)


def sm18(x):
    return sm12(x) & runs(x, 13, 3, 2)


def str18(x):
    return (runs(x, 1, 2, 3) | runs(x, 7, 2, 2)) & runs(x, 11, 4, 2)


def str27(x):
    return runs(x, 1, 3, 3) & (runs(x, 10, 3, 3) | runs(x, 19, 3, 3))


def carry8(x):
    return x @ np.tile(1 << np.arange(8), 2) >= 256


dnf1 = dnf(
    "5 28 38 72 74 76 + 2 16 40 52 74 + 10 21 23 28 30 63 + 40 56 58 60 63 72 + 6 24 36 37 39 48"
    " + 3 17 45 55 72 75 + 11 48 50 64 69 74 + 2 15 27 36 50 53 + 6 12 22 45 60"
)
dnf2 = dnf(
    "1 3 14 19 26 35 36 + 8 15 31 37 + 5 10 14 27 29 + 18 20 30 36 + 2 3 9 19 24"
    " + 24 25 27 36 37 + 6 7 14 25 26 31 34 + 1 6 22 30"
)
dnf3 = dnf(
    "1 2 6 8 25 28 -29 + 2 9 14 -16 -22 -25 + 1 -4 -19 -22 27 28 + -2 -10 14 -21 -24"
    " + 11 17 19 21 -25 + -1 -4 13 -25"
)
dnf4 = dnf(
    "1 4 13 57 -59 + 18 -22 -24 + 30 -46 48 -58 + -9 12 -38 55 + -5 29 -48 + 23 33 40 52"
    " + 4 -26 -38 -52 + 6 11 36 -55 + -6 -9 -10 39 -46 + 3 4 21 -37 -57"
)

FUNCTIONS = (
    Function("dnf1", 80, 3292, (99.91, 99.98, 82.09, 75.38), dnf1),
    Function("dnf2", 40, 2185, (99.28, 98.89, 88.84, 73.11), dnf2),
    Function("dnf3", 32, 1650, (99.94, 100.00, 89.98, 79.19), dnf3),
    Function("dnf4", 64, 2640, (100.00, 100.00, 72.61, 58.41), dnf4),
    Function("xor4_16", 16, 1200, (98.35, 100.00, 75.20, 99.91), parity(4)),
    Function("xor5_32", 32, 4000, (60.16, 100.00, 51.41, 99.97), parity(5)),
    Function("sm12", 12, 1540, (99.90, 100.00, 99.81, 98.98), sm12),
    Function("sm18", 18, 2720, (100.00, 99.92, 91.48, 91.30), sm18),
    Function("str18", 18, 2720, (100.00, 100.00, 94.55, 92.57), str18),
    Function("str27", 27, 4160, (98.64, 99.35, 94.24, 93.90), str27),
    Function("carry8", 16, 2017, (99.50, 98.71, 96.70, 99.22), carry8),
)
