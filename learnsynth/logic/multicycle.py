"""One step of a sequential netlist spread over several clocks, for samples that come far apart.

A pipeline cannot cut a feedback loop. But while the inputs and the state stand still, a register
may break any long path, and no other path needs a delay to match: all settle in a few clocks.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, Adder, Netlist, Node, translated
from learnsynth.logic.truth_table import MUX

# An adder takes as long as so many LUTs, and one more for so many bits of its carry chain.
_ADDER_LEVELS, _CARRIES_PER_LEVEL = 2, 12


def _cells(netlist: Netlist) -> Iterator[tuple[Node | Adder, Iterable[int], list[int], int]]:
    """Each adder and each other node, in order, with its nets, its operands and its levels."""
    adders = {net: adder for adder in netlist.adders for net in adder.nets}
    for net, node in netlist.nodes():
        if not (adder := adders.get(net)):
            yield node, [net], [2 * fanin for fanin in node.fanins], 1
        elif net == adder.first:
            levels = _ADDER_LEVELS + len(adder.sums) // _CARRIES_PER_LEVEL
            yield adder, adder.sums, list(adder.operands), levels


def depth_in_luts(netlist: Netlist) -> int:
    """The depth of a netlist of LUTs and adders, in the delays of one LUT."""
    depths = {0: 0}
    for _, nets, operands, levels in _cells(netlist):
        depths |= dict.fromkeys(nets, levels + max(depths.get(each >> 1, 0) for each in operands))
    return max(1, *depths.values())


def spread(netlist: Netlist, levels: int) -> tuple[Netlist, int]:
    """A netlist of about so many levels, and the clocks in which it settles after any change.

    It has one more input, the last, and takes a step only at a clock where that is 1.
    """
    builder = Builder(netlist.inputs + 1)
    *inputs, step = builder.input_literals()
    registers = [builder.register() for _ in netlist.registers]
    literals, breaks = dict(enumerate([FALSE, *inputs, *registers])), dict[int, int]()
    # The clock in which a net settles, and its level there. Inputs and state have always settled.
    times = defaultdict[int, tuple[int, int]](lambda: (-1, 0))

    def read(literal: int, clock: int) -> int:
        if not 0 <= times[net := literal >> 1][0] < clock:
            return literals[net] ^ (literal & 1)
        if net not in breaks:
            breaks[net] = builder.register()
            builder.drive(breaks[net], literals[net])
        return breaks[net] ^ (literal & 1)

    for cell, nets, operands, own in _cells(netlist):
        clock, level = max((0, 0), *(times[each >> 1] for each in operands))
        time = (clock + 1, own) if level and level + own > levels else (clock, level + own)
        pins = [read(each, time[0]) for each in operands]
        if isinstance(cell, Adder):
            results = builder.add(pins[: len(cell.left)], pins[len(cell.left) : -1], pins[-1])
        else:
            results = [builder.table(cell.table, pins)]
        literals.update(zip(nets, results, strict=True))
        times.update(dict.fromkeys(nets, time))
    for register, update in zip(registers, netlist.updates, strict=True):
        enable, value = translated(update, literals)
        builder.drive(register, builder.table(MUX, (register, value, builder.and_(enable, step))))
    clocks = 1 + max([(0, 0), *times.values()])[0]
    return builder.finish(translated(netlist.outputs, literals)), clocks
