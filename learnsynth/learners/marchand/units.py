"""Threshold units, and the searches for one that slices off rows of a single class.

`rows` is uint64 (words, rows): a row's inputs lie down its column. `signs` has each row's target,
-1 or +1. `weights` has one for each input, and then the bias.

A row's key is its margin, its sign times its sum, shifted up over its index. A row that need not be
right has `_FREE` added, so the least key names the required row that is most wrong.

A row is taken to be of the slice's class with a chance that rises along the unit's sum, from the
share of that class outside the slice to nearly 1. Integer weights move a step at a time while that
makes the labels likelier. A wrong label far from the plane costs the same wherever the plane lies,
so it does not pull.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from learnsynth._utils.bits import pack, unpack
from learnsynth._utils.cancel import Stop
from learnsynth._utils.jit import kernel, popcount, routine
from learnsynth.data.rows import row_hashes
from learnsynth.logic.arithmetic import add_up, at_least, times
from learnsynth.logic.builder import Builder

_GATES_OF_AN_ADDER = 5


@dataclass(frozen=True, eq=False)
class Unit:
    """Fires where the `weights` of those `inputs` that are 1 sum to `threshold` or more.

    `side` is the class that it slices off.
    """

    inputs: np.ndarray
    weights: np.ndarray
    threshold: int
    side: int

    @classmethod
    def of(cls, weights: np.ndarray, threshold: int, side: int) -> "Unit":
        """From a weight for every column."""
        inputs = np.flatnonzero(weights)
        return cls(inputs, weights[inputs], threshold, side)

    @property
    def gates(self) -> int:
        """An estimate: each set bit of a weight takes a full adder, and the first two take none."""
        terms = int(np.bitwise_count(self.weights).sum())
        return _GATES_OF_AN_ADDER * max(0, terms - 2) + min(terms, 2)

    @property
    def depth(self) -> int:
        """An estimate: the tree of adders, then the carry chain."""
        terms, total = int(np.bitwise_count(self.weights).sum()), int(abs(self.weights).sum())
        return math.ceil(2 * math.log2(max(1, terms)) + math.log2(max(1, total)))

    def sums(self, columns: np.ndarray, rows: int) -> np.ndarray:
        """int64 (rows,), from packed columns (words, columns)."""
        return np.einsum("i,ir->r", self.weights, unpack(columns[:, self.inputs].T, rows))

    def fires(self, columns: np.ndarray, rows: int) -> np.ndarray:
        return self.sums(columns, rows) >= self.threshold

    def build(self, builder: Builder, literals: Sequence[int]) -> int:
        """`literals` are those of `inputs`. A negative weight counts its inverted input."""
        terms = [
            times(literal ^ (weight < 0), abs(weight))
            for literal, weight in zip(literals, self.weights.tolist(), strict=True)
        ]
        least = self.threshold - int(self.weights[self.weights < 0].sum())
        return at_least(builder, add_up(builder, terms), max(0, least))


def separating(columns: np.ndarray, weights: np.ndarray, inside: np.ndarray, side: int) -> Unit:
    """A unit of small weights that fires on the rows `inside` and on no other, as `weights` can.

    `columns` is 0/1 (columns, rows), with rows both inside and outside.
    """
    within, without = columns[:, inside], columns[:, ~inside]

    def sums_of(trial: np.ndarray) -> list[np.ndarray]:
        return [np.einsum("i,ir->r", trial, part) for part in (within, without)]

    largest, scale = int(abs(weights).max()), 1
    while True:
        small = np.rint(weights * min(1, scale / largest)).astype(np.int64)
        high, low = sums_of(small)
        if high.min() > low.max() or scale >= largest:
            break
        scale += 1 + scale // 4
    for column in np.argsort(abs(small), kind="stable")[np.count_nonzero(small == 0) :]:
        for cheaper in _cheaper_weights(int(small[column])):
            step = cheaper - small[column]
            new_high, new_low = high + step * within[column], low + step * without[column]
            if new_high.min() > new_low.max():
                small[column], high, low = cheaper, new_high, new_low
                break
    return Unit.of(small, int(high.min() + low.max() + 1) // 2, side)


def _cheaper_weights(weight: int) -> list[int]:
    """Zero, and the near ones that have fewer set bits."""
    size, sign = abs(weight), 1 if weight > 0 else -1
    near = (size - (size & -size), size + (size & -size))
    return [0, *(sign * each for each in near if 0 < each.bit_count() < size.bit_count())]


def best_threshold(sums: np.ndarray, is_own: np.ndarray, tolerance: float) -> tuple[int, float]:
    """The threshold with the largest worth, and that worth.

    A slice is worth its own rows, less its others at a rate that makes rows with a share
    `tolerance` of others worth nothing.
    """
    levels, places = np.unique(-sums, return_inverse=True)
    worth = np.cumsum(np.bincount(places, np.where(is_own, 1, 1 - 1 / tolerance)))
    best = int(worth.argmax())
    return -int(levels[best]), float(worth[best])


def thinned(unit: Unit, most: int, columns: np.ndarray, rows: int) -> Unit:
    """With only the `most` weights that move its sum most, made coarser in step."""
    if len(unit.inputs) <= most:
        return unit
    ones = np.bitwise_count(columns[:, unit.inputs]).sum(axis=0) / rows
    sway = abs(unit.weights) * np.sqrt(ones * (1 - ones))
    kept = np.sort(np.argsort(-sway, kind="stable")[:most])
    weights = unit.weights[kept]
    coarse = np.rint(weights / abs(weights).min()).astype(np.int64)
    return Unit(unit.inputs[kept], coarse, unit.threshold, unit.side)


_INDEX_BITS = 28
_STEP = 1 << _INDEX_BITS
_FREE = 1 << 61


def keys_of(sums: np.ndarray, signs: np.ndarray, required: np.ndarray) -> np.ndarray:
    return signs * sums * _STEP + np.arange(len(signs)) + _FREE * ~required


def are_required(keys: np.ndarray) -> np.ndarray:
    return keys < _FREE // 2


@kernel
def converge(
    rows: np.ndarray, signs: np.ndarray, keys: np.ndarray, weights: np.ndarray, most: int
) -> int:
    """Update `weights` and `keys` until every required row is right.

    Gives the number of updates, or -1 if `most` are not enough.
    """
    inputs = len(weights) - 1
    distances = np.zeros(len(keys), np.int64)
    least = _FREE
    for row in range(len(keys)):
        least = min(least, keys[row])
    for update in range(most):
        if least >= _STEP:
            return update
        wrong = least & (_STEP - 1)
        sign = signs[wrong]
        for place in range(inputs):
            bit = np.int64(rows[place >> 6, wrong] >> np.uint64(place & 63) & np.uint64(1))
            weights[place] += sign * (2 * bit - 1)
        weights[inputs] += sign
        for word in range(len(rows)):
            line, own = rows[word], rows[word, wrong]
            for row in range(len(keys)):
                distances[row] += popcount(line[row] ^ own)
        least = _FREE
        for row in range(len(keys)):
            change = (inputs + 1 - 2 * distances[row]) << _INDEX_BITS
            key = keys[row] + (change if signs[row] == sign else -change)
            keys[row], distances[row] = key, 0
            least = min(least, key)
    return most if least >= _STEP else -1


@kernel
def widen(
    rows: np.ndarray,
    signs: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    most: int,
    patience: int,
    allowance: int,
) -> int:
    """Require the free rows one by one, nearest first, where `most` updates get them right too.

    Ends after `patience` failures in a row, or `allowance` updates. Gives the updates made.
    """
    tried = np.zeros(len(keys), np.int64)
    failures = spent = 0
    while True:
        nearest = 0
        for row in range(len(keys)):
            key = keys[row] - _FREE if keys[row] >= _FREE + _STEP else keys[row]
            keys[row] = key
            nearest = max(nearest, key - tried[row])
        if nearest < _FREE // 2 or failures >= patience or spent >= allowance:
            return spent
        chosen = nearest & (_STEP - 1)
        tried[chosen] = _FREE
        new_keys, new_weights = keys.copy(), weights.copy()
        new_keys[chosen] -= _FREE
        updates = converge(rows, signs, new_keys, new_weights, most)
        if updates < 0:
            failures, spent = failures + 1, spent + most
            continue
        failures, spent = 0, spent + updates
        for row in range(len(keys)):
            keys[row] = new_keys[row]
        for place in range(len(weights)):
            weights[place] = new_weights[place]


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


# A level is twice the sum plus a bias, so that the bias can move by half a weight.
_LEVELS_PER_LOGIT, _REACH, _PAD = 4, 32, 2
_NOISE_PER_TOLERANCE = 0.2
# A round sweeps all the tests once, and then only those that have a weight.
_MOST_ROUNDS, _SWEEPS_A_ROUND = 7, 6
# The price of a weight starts at this share of the loss, so that the strongest inputs enter first.
_FIRST_PRICE, _PRICE_FALL = 1 / 16, 3


@dataclass(frozen=True)
class TolerantSlicer:
    """`tests` is uint64 (words, tests). `tolerance` is as for `best_threshold`."""

    tests: np.ndarray
    tolerance: float
    stop: Stop

    def __call__(self, labels: np.ndarray, side: int) -> tuple[Unit, float]:
        """A unit, and what its slice is worth. Rows whose label is -1 are gone already."""
        working, is_own = labels >= 0, labels == side
        unit = Unit.of(self._weights(working, is_own), 0, side)
        sums = unit.sums(self.tests, len(labels))
        threshold, worth = best_threshold(sums[working], is_own[working], self.tolerance)
        return replace(unit, threshold=threshold), worth

    def _weights(self, working: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(self.tests.T) & pack(working)
        weights, levels = np.zeros(len(columns), np.int64), np.zeros(len(working), np.int64)
        kinds = np.where(working, is_own, -1)
        rise = 1 / (1 + np.exp(-np.arange(-_REACH - _PAD, _REACH + _PAD + 1) / _LEVELS_PER_LOGIT))
        inside = 1 - _NOISE_PER_TOLERANCE * self.tolerance
        outside = min(is_own.sum() / working.sum(), 0.5) / 2
        price = _FIRST_PRICE * min(is_own.sum(), working.sum() - is_own.sum())
        # What chance alone gains from the best of so many inputs.
        least_price = 1 + math.log(len(columns)) / 2
        for _ in range(_MOST_ROUNDS):
            chances = outside + (inside - outside) * rise
            losses = -np.log([1 - chances, chances])
            price = max(least_price, price / _PRICE_FALL)
            visited, sweeps = np.arange(len(columns)), 0
            while sweeps < _SWEEPS_A_ROUND and _sweep(
                columns, visited, kinds, losses, price, weights, levels
            ):
                visited, sweeps = np.flatnonzero(weights), sweeps + 1
            if self.stop or (not sweeps and price == least_price):
                break
            far = working & (levels < -_LEVELS_PER_LOGIT)
            outside = min((is_own[far].sum() + outside) / (far.sum() + 1), inside - 0.1)
        return weights


@kernel
def _sweep(
    columns: np.ndarray,
    visited: np.ndarray,
    kinds: np.ndarray,
    losses: np.ndarray,
    price: float,
    weights: np.ndarray,
    levels: np.ndarray,
) -> int:
    """Give each visited weight its best step, with the bias's, if it pays. Counts the steps.

    `columns` is (tests, words). `kinds` is 1 for an own row, 0 for another and -1 for none.
    `losses` (2, levels) is by kind. `weights` and each row's `levels` change in place.
    """
    everyone, passing = np.zeros(losses.shape), np.zeros(losses.shape)
    places = np.zeros(len(kinds), np.int64)
    _place_rows(kinds, levels, places, everyone)
    moves = 0
    for test in visited:
        _count_passing(columns[test], places, passing.reshape(-1))
        weight = weights[test]
        best, best_step, best_shift = -1e-6, 0, 0
        now = _loss(losses, everyone, passing, 0, 0)
        for step in range(-1, 2):
            charge = price * (_cost(weight + step) - _cost(weight))
            for shift in range(max(-_PAD, -_PAD - 2 * step), min(_PAD, _PAD - 2 * step) + 1):
                change = _loss(losses, everyone, passing, shift, shift + 2 * step) - now + charge
                if change < best:
                    best, best_step, best_shift = change, step, shift
        if best_step or best_shift:
            moves += 1
            weights[test] += best_step
            for row in range(len(levels)):
                bit = np.int64(columns[test, row >> 6] >> np.uint64(row & 63) & np.uint64(1))
                levels[row] += best_shift + 2 * best_step * bit
            _place_rows(kinds, levels, places, everyone)
    return moves


@routine
def _cost(weight: int) -> float:
    return 1 + 0.25 * np.log2(abs(weight)) if weight else 0.0


@routine
def _place_rows(
    kinds: np.ndarray, levels: np.ndarray, places: np.ndarray, counts: np.ndarray
) -> None:
    """Count the rows by kind and level, and note each one's place in the flattened `counts`."""
    counts.fill(0)
    for row in range(len(kinds)):
        if kinds[row] >= 0:
            level = min(max(levels[row], -_REACH), _REACH) + _REACH + _PAD
            counts[kinds[row], level] += 1
            places[row] = kinds[row] * counts.shape[1] + level


@routine
def _count_passing(column: np.ndarray, places: np.ndarray, counts: np.ndarray) -> None:
    counts.fill(0)
    for word in range(len(column)):
        left = column[word]
        while left:
            rest = left & (left - np.uint64(1))
            counts[places[64 * word + popcount((left ^ rest) - np.uint64(1))]] += 1
            left = rest


@routine
def _loss(
    losses: np.ndarray, everyone: np.ndarray, passing: np.ndarray, shift: int, passing_shift: int
) -> float:
    """With the rows that pass a test moved by one number of levels, and the rest by another."""
    total = 0.0
    for kind in range(2):
        for level in range(_PAD, losses.shape[1] - _PAD):
            moved, others = passing[kind, level], everyone[kind, level] - passing[kind, level]
            total += (
                moved * losses[kind, level + passing_shift] + others * losses[kind, level + shift]
            )
    return total
