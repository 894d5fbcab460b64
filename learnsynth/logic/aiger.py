"""Binary AIGER output."""

from collections.abc import Sequence

from learnsynth.logic.lowering import to_ands
from learnsynth.logic.netlist import Netlist, translated


def write_aiger(netlist: Netlist, ports: Sequence[tuple[str, int]] = ()) -> bytes:
    """`ports` has the name and width of each output port. Bits are named as Yosys names them."""
    ands = to_ands(netlist)
    literals = [2 * net for net in range(ands.first_node)]
    body = bytearray()
    for net, (table, (first, second), _) in ands.nodes():
        # An AND has one row that differs from the other three; that row gives the inversions.
        inverted = table.bit_count() == 3
        row = (table ^ 0b1111 if inverted else table).bit_length() - 1
        low, high = literals[first] ^ (~row & 1), literals[second] ^ (~row >> 1 & 1)
        body += _varint(2 * net - high) + _varint(high - low)
        literals.append(2 * net + inverted)
    lines = [f"aig {ands.inputs + len(ands)} {ands.inputs} 0 {len(ands.outputs)} {len(ands)}"]
    lines += map(str, translated(ands.outputs, literals))
    groups = {"i": [("x", ands.inputs)], "o": ports or [("y", len(ands.outputs))]}
    symbols = [
        f"{kind}{index} {name}\n"
        for kind, group in groups.items()
        for index, name in enumerate(bit_names(group))
    ]
    return "\n".join([*lines, ""]).encode() + bytes(body) + "".join(symbols).encode()


def count_ands(aiger: bytes) -> int:
    return int(aiger[: aiger.index(b"\n")].split()[5])


def bit_names(ports: Sequence[tuple[str, int]]) -> list[str]:
    return [
        f"{name}[{bit}]" if width > 1 else name for name, width in ports for bit in range(width)
    ]


def _varint(value: int) -> bytes:
    octets = []
    while value >= 0x80:
        octets.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*octets, value])
