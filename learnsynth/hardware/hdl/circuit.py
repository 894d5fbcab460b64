"""The netlist as an Amaranth component."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import groupby, islice
from operator import add

from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib import wiring

from learnsynth.hardware.design import ENABLE, Design, Port
from learnsynth.logic.netlist import TRUE, Netlist
from learnsynth.logic.truth_table import cofactors, ones, support

MAX_PORT_BITS = (1 << 16) - 2
# Amaranth walks expressions recursively, and a shared one once for each reader.
_MAX_NESTING = 8
# Its search for loops recurses along a path, through each node's multiplexers, inverter and wire.
_CALLS_PER_LEVEL, _CALLS_TO_SPARE = 8, 200
# An event simulator wakes every reader of a word when one of its bits changes.
_MAX_REGISTER_BITS = 32


class Circuit(wiring.Component):
    """`inputs` gives, for each input port, the netlist inputs that it carries.

    One that `is_sequential` has its registers in the domain `sync`, and steps while `ce` is 1.
    """

    def __init__(
        self,
        netlist: Netlist,
        inputs: Mapping[str, Sequence[int]],
        outputs: Sequence[Port],
        is_sequential: bool = False,
    ) -> None:
        self._netlist, self._inputs, self._outputs = netlist, inputs, outputs
        members = {ENABLE: wiring.In(1, init=1)} if is_sequential else {}
        members |= {name: wiring.In(len(bits)) for name, bits in inputs.items()}
        for port in outputs:
            members[port.name] = wiring.Out(Shape(port.width, port.signed))
        super().__init__(members)

    @classmethod
    def of(cls, design: Design) -> "Circuit":
        inputs = {"x": range(design.netlist.inputs)}
        return cls(design.netlist, inputs, design.ports, design.is_sequential)

    def elaborate(self, platform: object) -> Module:
        netlist, module = self._netlist, Module()
        # The search for loops comes later, and in a user's own design too, so this must last.
        calls = _CALLS_TO_SPARE + _CALLS_PER_LEVEL * netlist.depth
        sys.setrecursionlimit(max(calls, sys.getrecursionlimit()))
        used = set(netlist.used_inputs.tolist())
        values: dict[int, Value] = {0: Const(0, 1)}
        for name, pins in self._inputs.items():
            port = getattr(self, name)
            values |= {index + 1: port[place] for place, index in enumerate(pins) if index in used}

        registers = [(Signal(len(nets), name=f"r{nets[0]}"), nets) for nets in _words(netlist)]
        for word, nets in registers:
            values.update(zip(nets, word, strict=True))
        updates = dict(zip(netlist.register_nets, netlist.updates, strict=True))

        readers = Counter(netlist.fanins.ravel().tolist())
        readers.update(literal >> 1 for literal in netlist.outputs)
        readers.update(literal >> 1 for update in netlist.updates for literal in update)
        # A multiplexer that only serves as its register's enable is written with the register.
        enabling = {each >> 1 for each in netlist.registers if not readers[each >> 1]}
        nesting: Counter[int] = Counter()

        def bits(literals: Iterable[int]) -> list[Value]:
            return [_literal(values, each) for each in literals]

        adders = {net: adder for adder in netlist.adders for net in adder.nets}
        operands = {each >> 1 for adder in netlist.adders for each in adder.operands}
        for net, (table, fanins, _) in netlist.nodes():
            adder = adders.get(net)
            if adder and net == adder.first:
                # Yosys would merge a sum of sums into one compressor tree, off the carry chain.
                attributes = {"keep": 1} if net in operands else {}
                word = Signal(len(adder.sums), name=f"n{net}", attrs=attributes)
                terms = (_trimmed(each) for each in (adder.left, adder.right, [adder.carry]))
                module.d.comb += word.eq(reduce(add, (Cat(bits(each)) for each in terms if each)))
                values.update(zip(adder.sums, word, strict=True))
            if adder or net in enabling:
                continue
            values[net] = _expression(module, f"n{net}", table, [values[each] for each in fanins])
            nesting[net] = 1 + max(nesting[fanin] for fanin in fanins)
            if readers[net] > 1 or nesting[net] >= _MAX_NESTING or len(fanins) > 2:
                values[net], nesting[net] = _wire(module, f"n{net}", values[net]), 0

        for word, nets in registers:
            enable = updates[nets[0]].enable
            steps = self.ce if enable == TRUE else self.ce & _literal(values, enable)
            module.d.sync += word.eq(Mux(steps, Cat(bits(updates[n].value for n in nets)), word))

        outputs = iter(bits(netlist.outputs))
        for port in self._outputs:
            module.d.comb += getattr(self, port.name).eq(Cat(islice(outputs, port.width)))
        return module


def _words(netlist: Netlist) -> Iterator[list[int]]:
    """Runs of registers that share an enable."""
    pairs = zip(netlist.register_nets, netlist.updates, strict=True)
    for _, run in groupby(pairs, lambda pair: pair[1].enable):
        nets = [net for net, _ in run]
        for start in range(0, len(nets), _MAX_REGISTER_BITS):
            yield nets[start : start + _MAX_REGISTER_BITS]


def _literal(values: Mapping[int, Value], literal: int) -> Value:
    if literal <= TRUE:
        return Const(literal, 1)
    return ~values[literal >> 1] if literal & 1 else values[literal >> 1]


def _trimmed(number: Sequence[int]) -> Sequence[int]:
    """Without its leading zeros."""
    return number[: max((place + 1 for place, bit in enumerate(number) if bit), default=0)]


def _wire(module: Module, name: str, value: Value) -> Value:
    wire = Signal(name=name)
    module.d.comb += wire.eq(value)
    return wire


def _expression(module: Module, name: str, table: int, operands: list[Value]) -> Value:
    """The table's decision diagram, in gates and multiplexers.

    Yosys is slow on a shifted constant, and makes a module for each.
    """
    full, (splits, uses) = ones(len(operands)), _diagram(table, len(operands))
    shared: dict[int, Value] = {}

    def value(part: int) -> Value:
        if part in (0, full):
            return Const(part & 1, 1)
        if part in shared:
            return shared[part]
        index, low, high = splits[part]
        select = operands[index]
        if {low, high} == {0, full}:
            return select if high else ~select
        if low ^ high == full:
            result = select ^ value(low)
        elif high in (0, full):
            result = select | value(low) if high else ~select & value(low)
        elif low in (0, full):
            result = ~select | value(high) if low else select & value(high)
        else:
            result = Mux(select, value(high), value(low))
        if uses[part] > 1:
            result = shared[part] = _wire(module, f"{name}_{len(shared)}", result)
        return result

    return value(table)


@lru_cache(maxsize=1 << 12)
def _diagram(table: int, inputs: int) -> tuple[dict[int, tuple[int, int, int]], Counter[int]]:
    """For each part of a table, its first input with both cofactors, and how often it is read."""
    splits, uses, pending = {}, Counter([table]), [table]
    for part in pending:
        if part not in splits and (used := support(part, inputs)):
            low, high = cofactors(part, used[0], inputs)
            splits[part] = used[0], low, high
            read = [low] if low ^ high == ones(inputs) else [low, high]
            uses.update(read)
            pending += read
    return splits, uses
