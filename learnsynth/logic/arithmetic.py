"""Comparators, adders and argmax from LUTs of `arity` inputs. A number is literals, LSB first."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from heapq import heappop, heappush
from typing import NamedTuple, TypeVar

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, TRUE
from learnsynth.logic.truth_table import tabulate

Number = Sequence[int]
T = TypeVar("T")

_MUX = tabulate(lambda row: row >> (row >> 2) & 1, 3)


def constant(value: int, width: int) -> list[int]:
    return [value >> place & 1 for place in range(width)]


def times(literal: int, factor: int) -> list[int]:
    """The number that is `factor` where the literal is 1, and 0 elsewhere."""
    factor = int(factor)
    return [literal if factor >> place & 1 else FALSE for place in range(factor.bit_length())]


def mux_tree(index: Iterable[T], options: Sequence[T], mux: Callable[[T, T, T], T]) -> T:
    """`options[index]` from `mux(select, low, high)`. Past the last option, it is any of them."""
    for bit in index:
        chosen = [mux(bit, *pair) for pair in zip(options[::2], options[1::2], strict=False)]
        options = [*chosen, *options[2 * len(chosen) :]]
    return options[0]


def at_least(builder: Builder, number: Number, threshold: int) -> int:
    """number >= threshold. The threshold's trailing zeros cost nothing."""
    width = threshold.bit_length()
    if width > len(number):
        return FALSE
    result = TRUE
    for place, bit in enumerate(number[:width]):
        result = (builder.and_ if threshold >> place & 1 else builder.or_)(bit, result)
    # Chained from the top, the bits above the threshold are shared by all its comparators.
    above = FALSE
    for bit in reversed(number[width:]):
        above = builder.or_(above, bit)
    return builder.or_(above, result)


def equals(builder: Builder, number: Number, value: int, largest: int) -> int:
    """number == value, for numbers up to `largest`; above it the answer is unspecified."""
    return builder.all(
        bit ^ (~value >> place & 1)
        for place, bit in enumerate(number)
        if value ^ (1 << place) <= largest
    )


def add_up(builder: Builder, numbers: Sequence[Number], arity: int = 2) -> list[int]:
    """The sum, by a compressor tree that takes the earliest bits first, to stay shallow."""
    columns: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for number in numbers:
        for place, bit in enumerate(number):
            if bit != FALSE:
                heappush(columns[place], (0, bit))
    largest = sum(len(column) << place for place, column in columns.items())
    total = []
    for place in range(largest.bit_length()):
        column = columns[place]
        while len(column) > 1:
            # Six bits to three cost what three to two do twice, in half the levels.
            count = 6 if arity >= 6 and len(column) >= 6 else min(3, len(column))
            # A constant 1 takes no pin.
            count += count == 6 < len(column) and column[0][1] == TRUE
            levels, bits = zip(*(heappop(column) for _ in range(count)), strict=True)
            for step, bit in enumerate(_popcount(builder, bits, arity)):
                if bit != FALSE:
                    heappush(columns[place + step], (max(levels) + 1, bit))
        total.append(column[0][1] if column else FALSE)
    return total


def weighted_sum(builder: Builder, bits: Number, weights: list[int], arity: int = 2) -> list[int]:
    """The sum of each bit times its weight. A negative weight counts where its bit is 0."""
    pairs = zip(bits, weights, strict=True)
    return add_up(builder, [times(bit ^ (weight < 0), abs(weight)) for bit, weight in pairs], arity)


def _popcount(builder: Builder, bits: Sequence[int], arity: int) -> list[int]:
    """The population count of two to seven bits."""
    if arity > 2:
        ones, live = bits.count(TRUE), [bit for bit in bits if bit != TRUE]
        places = range(len(bits).bit_length())
        return [builder.table(_popcount_table(len(live), ones, place), live) for place in places]
    first, second, third = (*bits, FALSE)[:3]
    half = builder.xor(first, second)
    carry = builder.or_(builder.and_(first, second), builder.and_(half, third))
    return [builder.xor(half, third), carry]


@cache
def _popcount_table(inputs: int, ones: int, place: int) -> int:
    return tabulate(lambda row: row.bit_count() + ones >> place & 1, inputs)


def argmax(builder: Builder, numbers: Sequence[Number], arity: int = 2) -> list[int]:
    """The index of the largest number; a tie goes to the lowest index."""
    return tournament(builder, numbers, arity).winner


class TopTwo(NamedTuple):
    """The index of the largest number, that number, and the largest of the others."""

    winner: list[int]
    first: list[int]
    second: list[int]


def tournament(builder: Builder, numbers: Sequence[Number], arity: int = 2) -> TopTwo:
    """`argmax`, with the two largest numbers. What is not read costs nothing."""
    width = max(map(len, numbers))
    index_width = max(1, (len(numbers) - 1).bit_length())
    players = [
        TopTwo(constant(index, index_width), widened(number, width), [FALSE] * width)
        for index, number in enumerate(numbers)
    ]
    while len(players) > 1:
        winners = []
        for left, right in zip(players[::2], players[1::2], strict=False):
            choose = partial(_choose, builder, arity)
            right_wins = greater(builder, right.first, left.first, arity)
            index, first, own = map(partial(choose, right_wins), left, right)
            beaten = choose(right_wins, right.first, left.first)
            second = choose(greater(builder, beaten, own, arity), own, beaten)
            winners.append(TopTwo(index, first, second))
        players = winners + players[2 * len(winners) :]
    return players[0]


def widened(number: Number, width: int) -> list[int]:
    return [*number, *[FALSE] * (width - len(number))]


def difference(builder: Builder, left: Number, right: Number, arity: int = 2) -> list[int]:
    """left - right in two's complement, one bit wider than the wider of them."""
    width = max(len(left), len(right)) + 1
    inverse = [bit ^ 1 for bit in widened(right, width)]
    return add_up(builder, [left, inverse, [TRUE]], arity)[:width]


def _choose(builder: Builder, arity: int, select: int, low: Number, high: Number) -> list[int]:
    pairs = zip(low, high, strict=True)
    if arity > 2:
        return [builder.table(_MUX, (*pair, select)) for pair in pairs]
    return [builder.mux(select, *pair) for pair in pairs]


def greater(builder: Builder, left: Number, right: Number, arity: int = 2) -> int:
    """left > right, for numbers of one width."""
    result, place = FALSE, 0
    while place < len(left):
        if arity > 2:
            end = min(len(left), place + (arity - (result > TRUE)) // 2)
            pins = [*left[place:end], *right[place:end], *[result][:result]]
            result = builder.table(_greater_table(end - place, result != FALSE), pins)
        else:
            end, high, low = place + 1, left[place], right[place]
            wins, holds = builder.and_(high, low ^ 1), builder.or_(high, low ^ 1)
            result = builder.or_(wins, builder.and_(holds, result))
        place = end
    return result


@cache
def _greater_table(width: int, has_tie_break: bool) -> int:
    def is_greater(row: int) -> bool:
        left, right = row % (1 << width), (row >> width) % (1 << width)
        return left + (row >> 2 * width) > right

    return tabulate(is_greater, 2 * width + has_tie_break)
