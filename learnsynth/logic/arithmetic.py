"""Comparators, counters and argmax from two-input gates. A number is literals, lowest first."""

from collections import deque
from collections.abc import Sequence

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, TRUE

Number = Sequence[int]


def constant(value: int, width: int) -> list[int]:
    return [value >> place & 1 for place in range(width)]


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


def add_up(builder: Builder, numbers: Sequence[Number]) -> list[int]:
    """The sum, by full adders that take the oldest bits first so that the tree stays shallow."""
    total: list[int] = []
    carries: list[int] = []
    while carries or any(len(number) > len(total) for number in numbers):
        place = len(total)
        own = [number[place] for number in numbers if place < len(number)]
        column = deque(bit for bit in own + carries if bit != FALSE)
        carries = []
        while len(column) > 1:
            first, second = column.popleft(), column.popleft()
            third = column.popleft() if column else FALSE
            half = builder.xor(first, second)
            column.append(builder.xor(half, third))
            carries.append(builder.or_(builder.and_(first, second), builder.and_(half, third)))
        total.append(column[0] if column else FALSE)
    return total


def argmax(builder: Builder, numbers: Sequence[Number]) -> list[int]:
    """The index of the largest number; a tie goes to the lowest index."""
    width = max(map(len, numbers))
    index_width = max(1, (len(numbers) - 1).bit_length())
    players = [
        [*number, *[FALSE] * (width - len(number)), *constant(index, index_width)]
        for index, number in enumerate(numbers)
    ]
    while len(players) > 1:
        winners = []
        for left, right in zip(players[::2], players[1::2], strict=False):
            right_wins = greater(builder, right[:width], left[:width])
            pairs = zip(left, right, strict=True)
            winners.append([builder.mux(right_wins, low, high) for low, high in pairs])
        players = winners + players[2 * len(winners) :]
    return players[0][width:]


def greater(builder: Builder, left: Number, right: Number) -> int:
    """left > right, for numbers of one width."""
    result = FALSE
    for high, low in zip(left, right, strict=True):
        wins, holds = builder.and_(high, low ^ 1), builder.or_(high, low ^ 1)
        result = builder.or_(wins, builder.and_(holds, result))
    return result
