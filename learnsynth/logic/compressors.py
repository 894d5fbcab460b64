"""Compressor trees: the sum of columns of bits, where a bit of column i is worth 2 ** i."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from heapq import heappop, heappush
from itertools import count, product, zip_longest
from typing import Literal, NamedTuple

from learnsynth.logic.builder import Builder
from learnsynth.logic.truth_table import MUX, tabulate

# What a tree of LUTs spares most.
Spare = Literal["both", "nodes", "levels"]

_PARITY = tabulate(lambda row: row.bit_count() & 1, 4)
_MAJORITY = tabulate(lambda row: row.bit_count() > 1, 3)
_MAJORITY_OF_XOR = tabulate(lambda row: ((row ^ row >> 1) & 1) + (row >> 2).bit_count() > 1, 4)


def compress(
    builder: Builder,
    bits: Sequence[Sequence[int]],
    constant: int = 0,
    arity: int = 2,
    spare: Spare = "both",
) -> list[int]:
    """The sum of the columns `bits` and a constant, from LUTs of `arity` inputs or from gates."""
    most = constant + sum(len(column) << place for place, column in enumerate(bits))
    columns = _Columns(builder, most.bit_length(), constant)
    for place, column in enumerate(bits):
        columns.put(place, *column)
    if arity == 2:
        _add_in_gates(columns)
    elif spare == "levels":
        _add_by_levels(columns, arity)
    else:
        _add_in_fewest_luts(columns, arity, in_sevens=arity == 4 and spare == "nodes")
    return [
        heap[0][-1] if heap else columns.constant >> place & 1
        for place, heap in enumerate(columns.heaps)
    ]


class _Counter(NamedTuple):
    """A generalised parallel counter: it sums `takes[i]` bits of the i-th column and a constant."""

    takes: tuple[int, ...]
    constant: int = 0

    @property
    def width(self) -> int:
        most = sum(taken << place for place, taken in enumerate(self.takes))
        return (most + self.constant).bit_length()


class _Columns:
    """The bits and the constant that are still to be added. The earliest bits are taken first."""

    def __init__(self, builder: Builder, width: int, constant: int) -> None:
        self.builder, self.width, self.constant = builder, width, constant
        self.heaps: list[list[tuple[int, int]]] = [[] for _ in range(width)]

    def take(self, place: int, bits: int) -> list[int]:
        return [heappop(self.heaps[place])[1] for _ in range(bits)]

    def put(self, place: int, *bits: int) -> None:
        for bit in bits if place < self.width else ():
            heappush(self.heaps[place], (self.builder.level(bit), bit))

    def take_one(self, place: int) -> int:
        """The constant's bit, as a literal."""
        one = self.constant >> place & 1
        self.constant -= one << place
        return one

    def apply(self, place: int, counter: _Counter) -> list[int]:
        """Take bits from column `place` up, and give their sum, with a LUT for each bit of it."""
        bits = [bit for at, each in enumerate(counter.takes, place) for bit in self.take(at, each)]
        self.constant -= counter.constant << place
        steps = range(min(counter.width, self.width - place))
        return [self.builder.table(_table(counter, step), bits) for step in steps]

    def put_number(self, place: int, number: list[int]) -> None:
        for at, bit in enumerate(number, place):
            self.put(at, bit)


@cache
def _table(counter: _Counter, place: int) -> int:
    weights = [1 << at for at, taken in enumerate(counter.takes) for _ in range(taken)]

    def bit(row: int) -> int:
        total = sum(weight for pin, weight in enumerate(weights) if row >> pin & 1)
        return total + counter.constant >> place & 1

    return tabulate(bit, len(weights))


def _add_in_gates(columns: _Columns) -> None:
    """Full adders of five gates, or seven ANDs."""
    builder = columns.builder
    for place, heap in enumerate(columns.heaps):
        _make_odd(columns, place)
        while len(heap) > 1:
            first, second, third = columns.take(place, 3)
            half = builder.xor(first, second)
            columns.put(place, builder.xor(half, third))
            carry = builder.or_(builder.and_(first, second), builder.and_(half, third))
            columns.put(place + 1, carry)


def _make_odd(columns: _Columns, place: int) -> None:
    """Take in the constant's bit at no cost, and leave a column that full adders bring to one."""
    heap, one = columns.heaps[place], columns.take_one(place)
    if len(heap) % 2 == 0:
        columns.put(place, one)
    elif one:
        (bit,) = columns.take(place, 1)
        columns.put(place, bit ^ 1)
        columns.put(place + 1, bit)


def _add_in_fewest_luts(columns: _Columns, arity: int, *, in_sevens: bool) -> None:
    """The best counter alone cuts tall columns down, and a search finds the cheapest end."""
    full = _Counter((_full(arity),))
    for place, heap in enumerate(columns.heaps):
        while in_sevens and len(heap) >= 7:
            _add_seven(columns, place)
        while len(heap) > arity + 1:
            columns.put_number(place, columns.apply(place, full))
    for place in range(columns.width):
        while True:
            heights = tuple(map(len, columns.heaps[place:]))
            counter = _cheapest(heights, columns.constant >> place, arity).first
            if counter is None:
                break
            columns.put_number(place, columns.apply(place, counter))


def _full(arity: int) -> int:
    """The bits of one column that a counter takes at the least cost for each that it removes."""
    return 6 if arity >= 6 else 3


def _add_seven(columns: _Columns, place: int) -> None:
    """Three full adders in a row from five LUT4, as their inner sums need no LUTs of their own."""
    table, (a, b, c, d, e, f, g) = columns.builder.table, columns.take(place, 7)
    parity = table(_PARITY, (a, b, c, d))
    columns.put(place, table(_PARITY, (parity, e, f, g)))
    columns.put(place + 1, table(_MAJORITY, (a, b, c)), table(MUX, (d, e, parity)))
    columns.put(place + 1, table(_MAJORITY_OF_XOR, (parity, e, f, g)))


class _Plan(NamedTuple):
    luts: int
    counters: int
    first: _Counter | None  # None if the lowest column is finished.


@lru_cache(maxsize=1 << 17)
def _cheapest(heights: tuple[int, ...], constant: int, arity: int) -> _Plan:
    """How to add columns of these heights and a constant, from the lowest column up."""
    if not heights:
        return _Plan(0, 0, None)
    if heights[0] + (constant & 1) <= 1:
        return _cheapest(heights[1:], constant >> 1, arity)._replace(first=None)
    plans = []
    for counter in _counters(heights[:3], constant & 7, arity):
        width = min(counter.width, len(heights))
        columns = enumerate(zip_longest(heights, counter.takes, fillvalue=0))
        left = tuple(height - taken + (place < width) for place, (height, taken) in columns)
        rest = _cheapest(left, constant - counter.constant, arity)
        # One bit and a constant give that bit, its inverse and constants.
        luts = width * (sum(counter.takes) > 1)
        plans.append(_Plan(rest.luts + luts, rest.counters + 1, counter))
    return min(plans)


def _counters(heights: tuple[int, ...], constant: int, arity: int) -> Iterator[_Counter]:
    """Those worth trying on the lowest column."""
    if heights[0] == 1:
        yield _Counter((1,), 1)
    for lowest in {min(heights[0], most) for most in (3, arity - 1, arity)}:
        for above in product(*(range(min(height, arity - lowest) + 1) for height in heights[1:])):
            if 1 < lowest + sum(above) <= arity:
                for part in {constant & mask for mask in (0, 1, 3, 7) if mask or lowest > 1}:
                    yield _Counter((lowest, *above), part)


def _add_by_levels(columns: _Columns, arity: int) -> None:
    """At each level, counters take all the bits that they can, from the lowest column up."""
    heaps, lowest = columns.heaps, 0
    for level in count():
        while lowest < len(heaps) and len(heaps[lowest]) + (columns.constant >> lowest & 1) <= 1:
            lowest += 1
        if lowest == len(heaps):
            return
        sums: list[tuple[int, list[int]]] = []
        for place in range(lowest, len(heaps)):
            while True:
                ready = [sum(at <= level for at, _ in heap) for heap in heaps[place : place + 3]]
                is_last = place == lowest and not sums and ready[0] == len(heaps[place]) <= arity
                counter = _widest(ready, columns.constant >> place, arity, is_last=is_last)
                if counter is None:
                    break
                sums.append((place, columns.apply(place, counter)))
        for place, number in sums:
            columns.put_number(place, number)


def _widest(ready: list[int], constant: int, arity: int, *, is_last: bool) -> _Counter | None:
    """The next counter on the lowest column, which it finishes if it `is_last`."""
    if not is_last and ready[0] < 2:
        return None
    takes = [ready[0] if is_last else min(ready[0], _full(arity))]
    for height in ready[1:]:
        # Only what the column's own full counters would leave.
        takes.append(min(height % _full(arity), arity - sum(takes)))
        if takes[-1] < height:
            break
    needed = constant & is_last
    counter = _Counter((*takes,), needed)
    parts = (counter._replace(constant=needed | constant & mask) for mask in (7, 3, 1, 0))
    return next(each for each in parts if each.width == counter.width)
