"""The tests on fields that the network may read, and what each costs in the goal's unit."""

from dataclasses import dataclass

import numpy as np

from learnsynth.bits.packing import pack_masked
from learnsynth.data.encoding import Encoding
from learnsynth.data.rows import Rows
from learnsynth.learners.bank import FeatureBank
from learnsynth.logic.arithmetic import at_least, equals
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage

# A test is (field, mask, low, high), and is 1 where low <= field & mask <= high.
Test = tuple[int, int, int, int]

NO_UPPER_END = 2**64 - 1
_TOP_BITS, _ROUND_BITS = 3, 4
_MOST_TESTS = 6000


@dataclass(frozen=True)
class Inputs:
    """A test may be built on another, its parent, and then costs only the rest.

    `parents` counts from 1, with 0 for none. `appeal` is how often an unused test is tried.
    """

    encoding: Encoding
    tests: np.ndarray  # uint64 (tests, 4)
    costs: np.ndarray
    levels: np.ndarray
    parents: np.ndarray
    appeal: np.ndarray

    @classmethod
    def choose(cls, bank: FeatureBank, rows: Rows, arity: int) -> "Inputs":
        encoding = bank.encoding
        appeal: dict[Test, float] = {}
        varies = rows.values.min(axis=0) != rows.values.max(axis=0)
        is_crowded = _TOP_BITS * len(encoding.fields) > _MOST_TESTS
        for index, field in enumerate(encoding.fields):
            bits = field.width if field.kind == "category" else 1 if is_crowded else _TOP_BITS
            top = int(rows.values[:, index].max()).bit_length() if varies[index] else 0
            for down, place in enumerate(reversed(range(max(0, top - bits), top))):
                appeal[_bit(index, place)] = 1.0 if field.kind == "category" else 0.25**down
        for index, low, high in zip(*(a.tolist() for a in (bank.fields, bank.low, bank.high))):
            width = encoding.fields[index].width
            if high != NO_UPPER_END:
                appeal.setdefault((index, NO_UPPER_END, low, high), 0.3)
            elif width > 1:
                spare = {low.bit_length() - _ROUND_BITS, width - max(arity, _ROUND_BITS), 0}
                for zeros in sorted(spare, reverse=True)[: 1 if len(bank) > 1500 else 3]:
                    cut = _rounded(low, max(0, zeros))
                    if 0 < cut < 1 << width:
                        appeal.setdefault(_threshold(index, cut, width), 0.15)
        appeal.setdefault(_bit(0, encoding.fields[0].width - 1), 0.01)

        priced: dict[Test, tuple[int, Test | None]] = {}
        pending = list(appeal)
        while pending:
            test = pending.pop()
            if test not in priced:
                priced[test] = _price(test, encoding.fields[test[0]].width, arity)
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
            np.array(tests, np.uint64),
            np.array([priced[test][0] for test in tests], np.float64),
            np.array(levels[1:]),
            np.array([numbers[priced[test][1]] for test in tests]),
            np.array([appeal.get(test, 0.15) for test in tests]),
        )

    def __len__(self) -> int:
        return len(self.tests)

    def pack(self, values: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(words, tests) from (rows, fields)."""
        return pack_masked(values, *self.tests[chosen].T)

    def build(self, builder: Builder, fields: list[list[int]], test: int) -> int:
        index, mask, low, high = self.tests[test].tolist()
        builder.stage = Stage.ENCODER
        if mask != NO_UPPER_END:
            return fields[index][mask.bit_length() - 1]
        if high == NO_UPPER_END:
            return at_least(builder, fields[index], low)
        return equals(builder, fields[index], low, self.encoding.fields[index].largest)


def _bit(field: int, place: int) -> Test:
    return field, 1 << place, 1 << place, 1 << place


def _threshold(field: int, cut: int, width: int) -> Test:
    is_top_bit = cut == 1 << width - 1
    return _bit(field, width - 1) if is_top_bit else (field, NO_UPPER_END, cut, NO_UPPER_END)


def _rounded(value: int, zeros: int) -> int:
    return value + (1 << zeros >> 1) >> zeros << zeros


def _price(test: Test, width: int, arity: int) -> tuple[int, Test | None]:
    """A test's own cost, and its parent: the OR of the bits above a threshold."""
    field, mask, low, high = test
    if mask != NO_UPPER_END:
        return 0, None
    lowest = 0 if high == low else (low & -low).bit_length() - 1
    alone = -(-(width - lowest - 1) // (arity - 1))
    own = -(-(low.bit_length() - lowest) // (arity - 1))
    if high == low or alone <= own:
        return alone, None
    return own, _threshold(field, 1 << lowest + own * (arity - 1), width)
