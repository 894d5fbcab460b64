"""The published search for a unit: the most rows of one class, and none of the other."""

from dataclasses import dataclass

import numpy as np

from learnsynth.base.cancel import Stop
from learnsynth.bits.packing import pack, unpack
from learnsynth.data.rows import row_hashes
from learnsynth.learners.marchand.perceptron import are_required, keys_of, widen
from learnsynth.learners.marchand.units import Unit, separating

# For one slice: updates times the words that each one reads.
_WORK = 1 << 27
_MOST_STARTS, _UPDATES, _PATIENCE = 24, 300, 24
# The best slice is widened further with these many updates an attempt: a thin margin takes many.
_LONG_UPDATES, _LONG_PATIENCE = (3_000, 100_000), 2
_LONG_WORK = 8 * _WORK
# A perceptron on few inputs needs no more updates than this, times 4 to their number.
_UPDATES_BOUND = 0.25


@dataclass(frozen=True)
class CleanSlicer:
    """`rows` is uint64 (rows, words): the tests that each row passes."""

    rows: np.ndarray
    inputs: int
    effort: float
    stop: Stop
    generator: np.random.Generator

    @classmethod
    def of(
        cls, tests: np.ndarray, rows: int, effort: float, stop: Stop, generator: np.random.Generator
    ) -> "CleanSlicer":
        return cls(pack(unpack(tests.T, rows).T), tests.shape[1], effort, stop, generator)

    def consistent(self, labels: np.ndarray) -> np.ndarray:
        """`labels`, with -1 where more rows of the same tests have the other one."""
        _, patterns = np.unique(row_hashes(self.rows), return_inverse=True)
        is_positive = np.bincount(patterns, (labels == 1) * 1.0 - (labels == 0)) > 0
        return np.where(is_positive[patterns] == labels, labels, -1)

    def __call__(self, labels: np.ndarray, side: int) -> tuple[Unit, float]:
        """A unit, and how many rows it slices off. Rows whose label is -1 are gone already."""
        working = self.generator.permutation(np.flatnonzero(labels >= 0))
        rows, signs = self.rows[working], np.where(labels[working] == side, 1, -1)
        weights, inside = self._largest(np.ascontiguousarray(rows.T), signs)
        matters = inside | (signs < 0)
        columns = np.ascontiguousarray(unpack(rows[matters], self.inputs).T)
        return separating(columns, weights[:-1], inside[matters], side), float(inside.sum())

    def _largest(self, rows: np.ndarray, signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each start is a row that no slice so far has, for as long as there is one."""
        is_own = signs > 0
        allowance = max(_UPDATES, round(self.effort * _WORK / rows.size))
        unsliced, slices = is_own.copy(), []
        for _ in range(max(1, round(self.effort * _MOST_STARTS))):
            start = self.generator.choice(np.flatnonzero(unsliced if unsliced.any() else is_own))
            weights, keys = self._around(rows, signs, start)
            allowance -= widen(rows, signs, keys, weights, _UPDATES, _PATIENCE, allowance)
            unsliced &= ~are_required(keys)
            slices.append((weights, keys))
            if allowance <= 0 or self.stop or are_required(keys).all():
                break
        weights, keys = max(slices, key=lambda each: are_required(each[1]).sum())
        allowance = 0 if self.stop else round(self.effort * _LONG_WORK / rows.size)
        for updates in _LONG_UPDATES:
            most = int(min(updates, allowance // 4, _UPDATES_BOUND * 4 ** min(self.inputs, 16)))
            if most > _UPDATES:
                allowance -= widen(rows, signs, keys, weights, most, _LONG_PATIENCE, allowance)
        return weights, is_own & are_required(keys)

    def _around(
        self, rows: np.ndarray, signs: np.ndarray, start: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights that fire on this row alone, and their keys."""
        own = rows[:, start]
        weights = np.append(2 * unpack(own, self.inputs).astype(np.int64) - 1, 1 - self.inputs)
        distances = np.bitwise_count(rows ^ own[:, None]).sum(axis=0, dtype=np.int64)
        return weights, keys_of(1 - 2 * distances, signs, signs < 0)
