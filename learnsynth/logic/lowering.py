"""A netlist in smaller nodes."""

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.tables import XOR


def to_gates(netlist: Netlist) -> Netlist:
    """The same function from two-input gates."""
    builder = Builder(netlist.inputs)
    return builder.finish(builder.include(netlist, builder.gates))


def to_ands(netlist: Netlist) -> Netlist:
    """The same function from two-input ANDs, with any of their pins inverted."""
    builder = Builder(netlist.inputs)

    def without_xor(table: int, operands: list[int]) -> int:
        if table != XOR:
            return builder.table(table, operands)
        # This form shares an AND with the carry of an adder.
        return builder.and_(builder.or_(*operands), builder.and_(*operands) ^ 1)

    return builder.finish(builder.include(to_gates(netlist), without_xor))
