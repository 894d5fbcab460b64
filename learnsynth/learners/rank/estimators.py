"""A switching filter's estimates of a window's centre, and the features that choose among them.

They are written once, over an `Algebra` of arrays or of gates. A truth value is 0 or 1.
All are invariant under rotation and reflection of the window, so one photograph teaches every
direction. What the tree does not read costs no gate.
"""

from collections.abc import Sequence
from enum import IntEnum
from functools import reduce
from itertools import product
from math import isqrt
from typing import Protocol, TypeVar

import numpy as np

from learnsynth.logic.arithmetic import add_up, at_least, constant, difference, greater, widened
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE

Number = TypeVar("Number")


class Algebra(Protocol[Number]):
    def constant(self, value: int) -> Number: ...

    def total(self, numbers: Sequence[Number]) -> Number: ...

    def shifted(self, number: Number, places: int) -> Number:
        """Times two to this power, rounded down."""

    def bits(self, number: Number, first: int, count: int) -> Number: ...

    def xor(self, left: Number, right: Number) -> Number: ...

    def greater(self, left: Number, right: Number) -> Number: ...

    def at_least(self, number: Number, threshold: int) -> Number: ...

    def choose(self, truth: Number, if_false: Number, if_true: Number) -> Number: ...

    def ordered(self, left: Number, right: Number) -> tuple[Number, Number]:
        """The smaller and the larger."""

    def excess(self, left: Number, right: Number) -> Number:
        """left - right, or 0 if that is negative."""

    def distance(self, left: Number, right: Number) -> Number: ...


class Arrays:
    """A number is int16 (rows,)."""

    def __init__(self, rows: int) -> None:
        self._rows = rows

    def constant(self, value: int) -> np.ndarray:
        return np.full(self._rows, value, np.int16)

    def total(self, numbers: Sequence[np.ndarray]) -> np.ndarray:
        return sum(numbers, self.constant(0))

    def shifted(self, number: np.ndarray, places: int) -> np.ndarray:
        return number << places if places > 0 else number >> -places

    def bits(self, number: np.ndarray, first: int, count: int) -> np.ndarray:
        return number >> first & (1 << count) - 1

    def xor(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left ^ right

    def greater(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return (left > right).astype(np.int16)

    def at_least(self, number: np.ndarray, threshold: int) -> np.ndarray:
        return (number >= threshold).astype(np.int16)

    def choose(self, truth: np.ndarray, if_false: np.ndarray, if_true: np.ndarray) -> np.ndarray:
        return if_false + truth * (if_true - if_false)

    def ordered(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.minimum(left, right), np.maximum(left, right)

    def excess(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.maximum(left - right, 0)

    def distance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return abs(left - right)


class Gates:
    """A number is literals, lowest first."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def constant(self, value: int) -> list[int]:
        return constant(value, max(1, value.bit_length()))

    def total(self, numbers: Sequence[list[int]]) -> list[int]:
        return add_up(self._builder, numbers) or [FALSE]

    def shifted(self, number: list[int], places: int) -> list[int]:
        return [FALSE] * places + number if places > 0 else number[-places:] or [FALSE]

    def bits(self, number: list[int], first: int, count: int) -> list[int]:
        return widened(number[first : first + count], count)

    def xor(self, left: list[int], right: list[int]) -> list[int]:
        return list(map(self._builder.xor, *_aligned(left, right)))

    def greater(self, left: list[int], right: list[int]) -> list[int]:
        return [greater(self._builder, *_aligned(left, right))]

    def at_least(self, number: list[int], threshold: int) -> list[int]:
        return [at_least(self._builder, number, threshold)]

    def choose(self, truth: list[int], if_false: list[int], if_true: list[int]) -> list[int]:
        pairs = zip(*_aligned(if_false, if_true), strict=True)
        return [self._builder.mux(truth[0], *pair) for pair in pairs]

    def ordered(self, left: list[int], right: list[int]) -> tuple[list[int], list[int]]:
        builder, swaps = self._builder, self.greater(left, right)[0]
        *pairs, top = zip(*_aligned(left, right), strict=True)
        # A swap flips the bits that differ, and the top bits need no comparison.
        flips = [builder.and_(swaps, builder.xor(*pair)) for pair in pairs]
        low, high = (
            [builder.xor(pair[side], flip) for pair, flip in zip(pairs, flips, strict=True)]
            for side in range(2)
        )
        return [*low, builder.and_(*top)], [*high, builder.or_(*top)]

    def excess(self, left: list[int], right: list[int]) -> list[int]:
        *bits, is_negative = difference(self._builder, left, right)
        return [self._builder.and_(bit, is_negative ^ 1) for bit in bits]

    def distance(self, left: list[int], right: list[int]) -> list[int]:
        *bits, is_negative = difference(self._builder, left, right)
        inverted = [self._builder.xor(bit, is_negative) for bit in bits]
        return self.total([inverted, [is_negative]])[: len(bits)]


def _aligned(left: list[int], right: list[int]) -> tuple[list[int], list[int]]:
    width = max(len(left), len(right))
    return widened(left, width), widened(right, width)


_SORT_FOUR = ((0, 1), (2, 3), (0, 2), (1, 3), (1, 2))
# Batcher's merge of two sorted fours.
_MERGE_FOURS = ((0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6))
_SORT_THREE = ((0, 1), (1, 2), (0, 1))
_CROSS = ((0, -1), (0, 1), (-1, 0), (1, 0))
_CORNERS = ((-1, -1), (1, 1), (-1, 1), (1, -1))


class Reach(IntEnum):
    """The pixels that are read beside the centre."""

    CROSS = 0
    RING = 1
    WINDOW = 2


def _sorted(
    ops: Algebra[Number], numbers: Sequence[Number], network: Sequence[tuple[int, int]]
) -> list[Number]:
    result = list(numbers)
    for low, high in network:
        result[low], result[high] = ops.ordered(result[low], result[high])
    return result


def median_of_nine(ops: Algebra[Number], pixels: Sequence[Number]) -> Number:
    """The usual filter, by 19 comparisons."""
    rows = [_sorted(ops, pixels[start : start + 3], _SORT_THREE) for start in (0, 3, 6)]
    lows, middles, highs = zip(*rows, strict=True)
    low = reduce(lambda *pair: ops.ordered(*pair)[1], lows)
    high = reduce(lambda *pair: ops.ordered(*pair)[0], highs)
    return _sorted(ops, [low, _sorted(ops, middles, _SORT_THREE)[1], high], _SORT_THREE)[1]


def signals_of(
    ops: Algebra[Number], pixels: Sequence[Number], width: int, reach: Reach
) -> tuple[list[Number], list[Number]]:
    """The estimates and the features of a square window of `width`-bit pixels, row by row."""
    radius = isqrt(len(pixels)) // 2
    at = dict(zip(product(range(-radius, radius + 1), repeat=2), pixels, strict=True))
    centre = at[0, 0]
    groups = {"cross": _sorted(ops, [at[place] for place in _CROSS], _SORT_FOUR)}
    if reach >= Reach.RING:
        corners = _sorted(ops, [at[place] for place in _CORNERS], _SORT_FOUR)
        groups["ring"] = _sorted(ops, groups["cross"] + corners, _MERGE_FOURS)

    def mean(numbers: Sequence[Number]) -> Number:
        """Of two, four or eight, rounded."""
        places = len(numbers).bit_length() - 1
        return ops.bits(ops.total([*numbers, ops.constant(1 << places - 1)]), places, width)

    middle = [each for ranked in groups.values() for each in ranked[len(ranked) // 2 - 1 :][:2]]
    # The estimate before it is rounded, and a level on that scale.
    fine, places = ops.total(middle), len(groups)
    is_above = ops.greater(ops.shifted(centre, places), fine)
    estimates = {"centre": centre, "estimate": mean(middle)}
    estimates["smoothed"] = mean([centre, estimates["estimate"]])
    features = {"gap": ops.distance(ops.shifted(centre, places), fine)}
    for name, ranked in groups.items():
        for rank in range(len(ranked) // 2):
            low, high = ranked[rank], ranked[-1 - rank]
            features[f"{name} {rank} spread"] = ops.excess(high, low)
            features[f"{name} {rank} overshoot"] = ops.choose(
                is_above, ops.excess(low, centre), ops.excess(centre, high)
            )
            # Within the innermost two, this is the median.
            estimates[f"{name} {rank} clamp"] = ops.ordered(ops.ordered(centre, low)[1], high)[0]

    flips = [ops.xor(centre, ops.constant(1 << bit)) for bit in range(width)]
    gaps = [ops.distance(ops.shifted(flip, places), fine) for flip in flips]
    estimates |= {f"flip {bit}": flip for bit, flip in enumerate(flips)}
    features |= {f"flip {bit} gap": gap for bit, gap in enumerate(gaps)}
    nearest, least = flips[0], gaps[0]
    for flip, gap in zip(flips[1:], gaps[1:], strict=True):
        is_nearer = ops.greater(least, gap)
        nearest, least = ops.choose(is_nearer, nearest, flip), ops.choose(is_nearer, least, gap)
    estimates |= {"nearest flip": nearest, "halfway": mean([nearest, centre])}
    features |= {"flip gap": least, "flip gain": ops.excess(features["gap"], least)}

    if reach == Reach.WINDOW:
        outer = [pixel for place, pixel in at.items() if max(map(abs, place)) > 1]
        median = estimates["ring 3 clamp"]
        features["median gap"] = ops.distance(median, estimates["estimate"])
        features["unlike median"] = _unlike(ops, outer or groups["ring"], median)
        for name, group in (("ring", groups["ring"]), ("outer", outer))[: 1 + bool(outer)]:
            own, other = _unlike(ops, group, centre), _unlike(ops, group, nearest)
            lead = ops.excess(ops.total([own, ops.constant(len(group) // 2)]), other)
            features |= {f"{name} unlike": own, f"{name} unlike flip": other, f"{name} lead": lead}
    return list(estimates.values()), list(features.values())


def _unlike(ops: Algebra[Number], pixels: Sequence[Number], level: Number) -> Number:
    """How many pixels differ from a level. In a flat region this says more than ranks do."""
    return ops.total([ops.at_least(ops.xor(pixel, level), 1) for pixel in pixels])
