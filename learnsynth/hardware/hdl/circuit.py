"""The netlist as an Amaranth component."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring

from learnsynth.hardware.design import Design, Port
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.truth_table import best_split, ones, support

MAX_PORT_BITS = (1 << 16) - 2
# Amaranth walks expressions recursively, and a shared one once for each reader.
_MAX_NESTING = 8
# Its search for loops recurses along a path, through each node's multiplexers, inverter and wire.
_CALLS_PER_LEVEL, _CALLS_TO_SPARE = 8, 200


class Circuit(wiring.Component):
    """Combinational. `inputs` gives, for each input port, the netlist inputs that it carries."""

    def __init__(
        self, netlist: Netlist, inputs: Mapping[str, Sequence[int]], outputs: Sequence[Port]
    ) -> None:
        self._netlist, self._inputs, self._outputs = netlist, inputs, outputs
        members = {name: wiring.In(len(bits)) for name, bits in inputs.items()}
        for port in outputs:
            members[port.name] = wiring.Out(Shape(port.width, port.signed))
        super().__init__(members)

    @classmethod
    def of(cls, design: Design) -> "Circuit":
        return cls(design.netlist, {"x": range(design.netlist.inputs)}, design.ports)

    def elaborate(self, platform: object) -> Module:
        netlist, module = self._netlist, Module()
        # The search for loops comes later, and in a user's own design too, so this must last.
        calls = _CALLS_TO_SPARE + _CALLS_PER_LEVEL * netlist.depth
        sys.setrecursionlimit(max(calls, sys.getrecursionlimit()))
        used = set(netlist.used_inputs.tolist())
        values: dict[int, Value] = {0: Const(0, 1)}
        for name, bits in self._inputs.items():
            port = getattr(self, name)
            values |= {index + 1: port[place] for place, index in enumerate(bits) if index in used}

        readers = Counter(netlist.fanins.ravel().tolist())
        readers.update(literal >> 1 for literal in netlist.outputs)
        nesting: Counter[int] = Counter()
        for net, (table, fanins, _) in netlist.nodes():
            values[net] = _expression(table, [values[fanin] for fanin in fanins])
            nesting[net] = 1 + max(nesting[fanin] for fanin in fanins)
            if readers[net] > 1 or nesting[net] >= _MAX_NESTING or len(fanins) > 2:
                wire = Signal(name=f"n{net}")
                module.d.comb += wire.eq(values[net])
                values[net], nesting[net] = wire, 0

        outputs = (
            ~values[each >> 1] if each & 1 else values[each >> 1] for each in netlist.outputs
        )
        for port in self._outputs:
            module.d.comb += getattr(self, port.name).eq(Cat(islice(outputs, port.width)))
        return module


def _expression(table: int, operands: list[Value]) -> Value:
    """Gates and multiplexers. Yosys is slow on a shifted constant, and makes a module for each."""
    used = support(table, len(operands))
    if not used:
        return Const(table & 1, 1)
    if len(used) == 1:
        return ~operands[used[0]] if table & 1 else operands[used[0]]
    index, low, high = best_split(table, len(operands))
    select, full = operands[index], ones(len(operands))
    if low ^ high == full:
        return select ^ _expression(low, operands)
    if high in (0, full):
        other = _expression(low, operands)
        return select | other if high else ~select & other
    if low in (0, full):
        other = _expression(high, operands)
        return ~select | other if low else select & other
    return Mux(select, _expression(high, operands), _expression(low, operands))
