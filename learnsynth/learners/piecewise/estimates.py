"""What Yosys is likely to count for a datapath, whose adders take in the logic in front of them."""

from collections import Counter, defaultdict
from collections.abc import Container

from learnsynth.hardware.targets import Goal
from learnsynth.learners.size_estimates import size_of
from learnsynth.logic.netlist import TRUE, Netlist

_PLACES_OF_CARRY4 = 4


def estimate(netlist: Netlist, goal: Goal) -> tuple[int, int]:
    """The size and the depth of a netlist that was built in the goal's gates or LUTs."""
    if goal.arity < 6:
        return size_of(netlist, goal), netlist.depth
    inside = {net for adder in netlist.adders for net in adder.nets}
    luts = {net: set(node.fanins) for net, node in netlist.nodes() if net not in inside}
    readers = Counter(bit >> 1 for bit in netlist.outputs)
    readers.update(bit >> 1 for adder in netlist.adders for bit in adder.operands)
    _collapse(luts, readers.keys())
    readers.update(net for fanins in luts.values() for net in fanins)
    adders = {adder.first: adder for adder in netlist.adders}
    size, levels = len(luts), Counter[int]()
    for net in sorted([*luts, *adders]):
        if net in luts:
            levels[net] = 1 + max(levels[fanin] for fanin in luts[net])
            continue
        adder, arrivals = adders[net], []
        # The narrower operand must be a net of its own, for the carry's multiplexer.
        narrow, wide = sorted((adder.left, adder.right), key=_length)
        for bit, other in zip(wide, narrow, strict=True):
            pins = luts.get(bit >> 1)
            is_taken_in = bool(pins and readers[bit >> 1] == 1 and len(pins) + (other > TRUE) <= 6)
            size += 1 - is_taken_in
            arrivals.append(1 + max(levels[bit >> 1] - is_taken_in, levels[other >> 1]))
        level = levels[adder.carry >> 1]
        for start in range(0, len(arrivals), _PLACES_OF_CARRY4):
            places = slice(start, start + _PLACES_OF_CARRY4)
            level = 1 + max(level, *arrivals[places])
            levels.update(dict.fromkeys(adder.sums[places], level))
    return size, max(levels[bit >> 1] for bit in netlist.outputs)


def _collapse(luts: dict[int, set[int]], needed: Container[int]) -> None:
    """Take out each LUT that all its readers have the inputs to take in."""
    readers = defaultdict(list)
    for fanins in luts.values():
        for net in fanins:
            readers[net].append(fanins)
    for net, fanins in list(luts.items()):
        if net not in needed and all(len(each | fanins) <= 6 for each in readers[net]):
            del luts[net]
            for each in readers[net]:
                each.remove(net)
                each.update(fanins)


def _length(number: tuple[int, ...]) -> int:
    return max((place + 1 for place, bit in enumerate(number) if bit), default=0)
