"""From voters to `y`: the cheapest counters and argmax within a depth, and what they cost."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from learnsynth.hardware.targets import Goal
from learnsynth.learners.size_estimates import gates_of
from learnsynth.learners.vote.tuning import Tuned
from learnsynth.logic.argmax import Bracket, argmax, brackets
from learnsynth.logic.builder import Builder
from learnsynth.logic.compressors import Spare, compress
from learnsynth.logic.netlist import Netlist

# Taller columns are priced from the nearest height with so many significant bits.
_EXACT_HEIGHT_BITS = 6
# The size that is worth paying for one level less, where depth has no limit.
_SIZE_PER_LEVEL = 0.5
_GOLDEN_RATIO = 0.618


class Count(NamedTuple):
    """`offset`, plus 2 ** i for each of `heights[i]` voters that is 1."""

    heights: tuple[int, ...]
    offset: int

    @classmethod
    def at_least(cls, heights: tuple[int, ...], least: int) -> "Count":
        """One whose top bit tells whether the voters come to `least`, if they can miss it."""
        total = sum(height << place for place, height in enumerate(heights))
        least = max(1, min(least, total))
        return cls(heights, (1 << max(least - 1, total - least).bit_length()) - least)


class Structure(NamedTuple):
    """A way to build a decoder, with its size in the goal's unit and its levels."""

    size: float
    depth: int
    spare: Spare
    bracket: Bracket


class Decoder(NamedTuple):
    """`y` is the label of the first of the largest counts. Of a single count, it is the top bit."""

    counts: tuple[Count, ...]
    labels: tuple[int, ...]

    def structures(self, goal: Goal, *, shallow: bool) -> list[Structure]:
        """Those that may be the smallest, or with `shallow` the smallest within some depth."""
        arity, counts_ands = goal.arity, goal.unit == "ands"
        spares: list[Spare] = ["both"]
        if arity == 4:
            spares.append("nodes")
        if arity > 2 and shallow:
            spares.append("levels")
        found = []
        for spare in spares:
            is_alone = len(self.counts) == 1
            counters = [_counter(each, arity, spare, counts_ands, is_alone) for each in self.counts]
            size = sum(size for size, _ in counters)
            if is_alone:
                found.append(Structure(size, max(counters[0][1], default=0), spare, Bracket()))
                continue
            widths = tuple(sorted(len(levels) for _, levels in counters))
            arrivals = [
                max(levels[place] for _, levels in counters if place < len(levels))
                for place in range(widths[-1])
            ]
            for bracket in brackets(len(widths), shallow=shallow):
                netlist, more = _argmax(widths, arity, bracket, counts_ands)
                if shallow:
                    depth = _depth_after(widths, arity, bracket, counts_ands, tuple(arrivals))
                else:
                    depth = max(arrivals, default=0) + netlist.depth
                found.append(Structure(size + more, depth, spare, bracket))
        return found

    def cheapest(self, goal: Goal, levels: int | None) -> Structure:
        """Within so many levels, or else the shallowest."""
        found = self.structures(goal, shallow=levels is not None)
        if levels is None:
            return min(found, key=lambda each: each.size + _SIZE_PER_LEVEL * each.depth)
        return min(found, key=lambda each: (max(each.depth, levels), each))

    def build(
        self,
        builder: Builder,
        voters: Sequence[Sequence[Sequence[int]]],
        arity: int,
        how: Structure,
    ) -> list[int]:
        """`voters` has the columns of literals of each count."""
        numbers = [
            compress(builder, columns, count.offset, arity, how.spare)
            for columns, count in zip(voters, self.counts, strict=True)
        ]
        if len(numbers) == 1:
            return numbers[0][-1:]
        return argmax(builder, numbers, arity, how.bracket, self.labels)


def levels_before_mapping(depth: int, goal: Goal) -> int:
    """The levels of a netlist that Yosys is likely to map within `depth`."""
    return max(min(depth, 2), round(depth / Tuned.mapped_per_level[goal.arity]))


def _counter(
    count: Count, arity: int, spare: Spare, counts_ands: bool, is_alone: bool
) -> tuple[float, list[int]]:
    """Its size, and the level of each bit of its sum."""
    dropped = (max(0, height.bit_length() - _EXACT_HEIGHT_BITS) for height in count.heights)
    heights = tuple(h >> bits << bits for h, bits in zip(count.heights, dropped, strict=True))
    left_out = sum(count.heights) - sum(heights)
    size, levels = _built_counter(Count(heights, count.offset), arity, spare, counts_ands, is_alone)
    return size * (1 + left_out / max(1, sum(heights))), levels


@lru_cache(maxsize=1 << 14)
def _built_counter(
    count: Count, arity: int, spare: Spare, counts_ands: bool, is_alone: bool
) -> tuple[int, list[int]]:
    builder = Builder(sum(count.heights))
    inputs = iter(builder.input_literals())
    columns = [list(islice(inputs, height)) for height in count.heights]
    bits = compress(builder, columns, count.offset, arity, spare)[-is_alone:]
    return gates_of(builder.finish(bits), counts_ands), list(map(builder.level, bits))


@lru_cache(maxsize=1 << 10)
def _argmax(
    widths: tuple[int, ...], arity: int, bracket: Bracket, counts_ands: bool
) -> tuple[Netlist, int]:
    """With its size. Which class has which width and label changes that little."""
    builder = Builder(sum(widths))
    inputs = iter(builder.input_literals())
    numbers = [list(islice(inputs, width)) for width in widths]
    # Labels in their own order would be cheaper than those of a real decoder.
    labels = sorted(range(len(widths)), key=lambda label: label * _GOLDEN_RATIO % 1)
    netlist = builder.finish(argmax(builder, numbers, arity, bracket, labels))
    return netlist, gates_of(netlist, counts_ands)


@lru_cache(maxsize=1 << 14)
def _depth_after(
    widths: tuple[int, ...],
    arity: int,
    bracket: Bracket,
    counts_ands: bool,
    arrivals: tuple[int, ...],
) -> int:
    netlist, _ = _argmax(widths, arity, bracket, counts_ands)
    return netlist.depth_after([level for width in widths for level in arrivals[:width]])
