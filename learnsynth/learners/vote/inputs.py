"""The tests on fields that the network may read, and what each costs in the goal's unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from learnsynth._utils.bits import pack_masked
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows
from learnsynth.learners.features import NO_UPPER_END, FeatureBank, Range
from learnsynth.logic.arithmetic import equals
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage

# A test is (field, mask, low, high), and is 1 where low <= field & mask <= high, once the
# field is clipped to its training range.
Test = tuple[int, int, int, int]

_COSTLY_APPEAL = 0.4
_SLACKS = 0.4, 1.5, 0.05
_MANY_CUTS, _ROWS_TO_ROUND_BY = 2048, 8192


@dataclass(frozen=True)
class Inputs:
    """A test may be built on another, its parent, and then costs only the rest.

    `parents` counts from 1, with 0 for none. `appeal` is how often an unused test is tried.
    """

    encoding: Encoding
    ranges: list[Range]
    tests: np.ndarray  # uint64 (tests, 4)
    costs: np.ndarray
    levels: np.ndarray
    parents: np.ndarray
    appeal: np.ndarray

    @classmethod
    def choose(cls, bank: FeatureBank, rows: Rows, arity: int, *, coarse: bool) -> "Inputs":
        """With `coarse`, a number is read only by its top bit, which is mostly free."""
        encoding = bank.encoding
        appeal: dict[Test, float] = {}
        least, most = rows.values.min(axis=0).tolist(), rows.values.max(axis=0).tolist()
        top_bits = 1 if coarse else _top_bits(len(encoding.fields))
        for index, field in enumerate(encoding.fields):
            bits = field.width if field.kind == "category" else top_bits
            top = (least[index] ^ most[index]).bit_length()
            for down, place in enumerate(reversed(range(max(0, top - bits), top))):
                appeal[_bit(index, place)] = 1.0 if field.kind == "category" else 0.25**down
        sample = rows[:: max(1, len(rows) // _ROWS_TO_ROUND_BY)]
        mass = sample.weights / np.bincount(sample.labels, sample.weights)[sample.labels]
        slacks = _SLACKS[:1] if len(bank) > _MANY_CUTS else _SLACKS
        ends = np.searchsorted(bank.fields, range(len(encoding.fields) + 1))
        for index, field in enumerate(encoding.fields):
            cuts = bank.low[ends[index] : ends[index + 1]].tolist()
            if field.kind == "category" and field.width > 1:
                appeal |= {(index, NO_UPPER_END, code, code): _COSTLY_APPEAL for code in cuts}
            elif field.width > 1 and not coarse:
                column, seen = sample.values[:, index], bank.ranges[index]
                for choices in _roundings(cuts, column, mass, seen, slacks):
                    tests = [_threshold(index, cut, field.width) for cut in choices]
                    cheapest = min(tests, key=lambda test: _whole_price(test, seen, arity))
                    appeal.setdefault(cheapest, _COSTLY_APPEAL)
        appeal.setdefault(_bit(0, encoding.fields[0].width - 1), 0.01)

        priced: dict[Test, tuple[int, Test | None]] = {}
        pending = list(appeal)
        while pending:
            test = pending.pop()
            if test not in priced:
                priced[test] = _price(test, bank.ranges[test[0]], arity)
                pending += filter(None, [priced[test][1]])
        # Within a field, a parent is a higher threshold, and so comes first.
        tests = sorted(priced, key=lambda test: (test[0], -test[2], test))
        numbers = {None: 0} | {test: number for number, test in enumerate(tests, 1)}
        levels = [0]
        for test in tests:
            cost, parent = priced[test]
            levels.append(max(cost, levels[numbers[parent]] + (parent is not None)))
        return cls(
            encoding,
            bank.ranges,
            np.array(tests, np.uint64),
            np.array([priced[test][0] for test in tests], np.float64),
            np.array(levels[1:]),
            np.array([numbers[priced[test][1]] for test in tests]),
            np.array([appeal.get(test, _COSTLY_APPEAL) for test in tests]),
        )

    def __len__(self) -> int:
        return len(self.tests)

    @cached_property
    def _ends(self) -> np.ndarray | None:
        """(2, fields), or None if every range is its whole field."""
        if all(each.most - each.least + 1 == 1 << each.width for each in self.ranges):
            return None
        ends = [[each.least for each in self.ranges], [each.most for each in self.ranges]]
        return np.array(ends, self.encoding.dtype)

    def clipped(self, values: np.ndarray) -> np.ndarray:
        return values if self._ends is None else values.clip(*self._ends)

    def pack(self, values: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(words, tests) from (rows, fields)."""
        return pack_masked(self.clipped(values), *self.tests[chosen].T)

    def build(self, builder: Builder, fields: list[list[int]], test: int) -> int:
        index, mask, low, high = self.tests[test].tolist()
        builder.stage = Stage.ENCODER
        if mask != NO_UPPER_END:
            return self.ranges[index].build_bit(builder, fields[index], mask.bit_length() - 1)
        if high == NO_UPPER_END:
            return self.ranges[index].build_cut(builder, fields[index], low)
        return equals(builder, fields[index], low, self.encoding.fields[index].largest)


def _top_bits(fields: int) -> int:
    """Lower bits are mostly noise, which among many fields would crowd out the rest."""
    return 1 if fields > 2000 else min(6, max(3, 64 // fields))


def _bit(field: int, place: int) -> Test:
    return field, 1 << place, 1 << place, 1 << place


def _threshold(field: int, cut: int, width: int) -> Test:
    is_top_bit = cut == 1 << width - 1
    return _bit(field, width - 1) if is_top_bit else (field, NO_UPPER_END, cut, NO_UPPER_END)


def _roundings(
    cuts: list[int], column: np.ndarray, mass: np.ndarray, seen: Range, slacks: tuple[float, ...]
) -> Iterator[list[int]]:
    """For each cut and slack, rounder cuts that differ from it on few rows, nearest first.

    A slack is a share of the mass that lies between two cuts on average.
    """
    order = np.argsort(column, kind="stable")
    ordered = column[order].astype(np.uint64)
    below = np.concatenate([[0], np.cumsum(mass[order])]) / mass.sum()
    for cut in cuts:
        rounded = (max(1, cut + (1 << zeros >> 1) >> zeros) << zeros for zeros in range(seen.width))
        nearest = list(filter(seen.has_cut, rounded))
        shares = below[np.searchsorted(ordered, np.array(nearest, np.uint64))]
        moved = np.abs(shares - shares[0]) * (len(cuts) + 1)
        yield from (list(compress(nearest, moved <= slack)) for slack in slacks)


def _whole_price(test: Test, seen: Range, arity: int) -> float:
    """A parent is mostly shared, so it counts for little."""
    cost, parent = _price(test, seen, arity)
    return cost + 0.5 * (parent is not None)


def _price(test: Test, seen: Range, arity: int) -> tuple[int, Test | None]:
    """A test's own cost, and its parent: the OR of the bits above a threshold."""
    field, mask, low, high = test
    width = seen.width
    if mask != NO_UPPER_END:
        place = mask.bit_length() - 1
        under, over = seen.cuts_around(place)
        # To clip it at one end takes about the logic of a threshold on the bits from it up.
        cut = (seen.most >> place | 1) << place
        cost, parent = _price((field, NO_UPPER_END, cut, NO_UPPER_END), seen, arity)
        ends = (under > 0) + (over < 1 << width)
        return ends * cost, parent if ends else None
    lowest = 0 if high == low else (low & -low).bit_length() - 1
    alone = -(-(width - lowest - 1) // (arity - 1))
    own = -(-(low.bit_length() - lowest) // (arity - 1))
    if high == low or alone <= own:
        return alone, None
    return own, _threshold(field, 1 << lowest + own * (arity - 1), width)
