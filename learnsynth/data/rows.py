"""Encoded, labelled and weighted rows: what learners see."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from learnsynth.bits.jit import kernel

_ROWS_AT_A_TIME = 1 << 15


@dataclass(frozen=True)
class Rows:
    values: np.ndarray  # unsigned (rows, fields)
    labels: np.ndarray  # int64 (rows,)
    weights: np.ndarray  # float64 (rows,), above zero

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Rows":
        return Rows(self.values[chosen], self.labels[chosen], self.weights[chosen])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            np.concatenate([self.values, other.values]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )


def in_batches(answer: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """`answer(values)`, for a function of each row that needs much memory on the way."""
    batches = np.split(values, range(_ROWS_AT_A_TIME, len(values), _ROWS_AT_A_TIME))
    return np.concatenate(list(map(answer, batches)))


def row_hashes(values: np.ndarray) -> np.ndarray:
    """A uint64 for each row of (rows, fields); equal rows have equal hashes."""
    octets = np.ascontiguousarray(values).view(np.uint8)
    octets.flags.writeable = False
    hashes = np.empty(len(values), np.uint64)
    _hash_rows(octets, hashes)
    return hashes


@kernel
def _hash_rows(octets: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(octets)):
        state = np.uint64(0x9E3779B97F4A7C15)
        for start in range(0, octets.shape[1], 8):
            for place in range(start, min(start + 8, octets.shape[1])):
                state ^= np.uint64(octets[row, place]) << np.uint64(8 * (place - start))
            for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
                state = (state ^ state >> np.uint64(33)) * np.uint64(multiplier)
            state ^= state >> np.uint64(33)
        hashes[row] = state
