"""Netlists to and from binary AIGER, to BLIF, and from combinational BLIF."""

from collections.abc import Sequence
from graphlib import TopologicalSorter
from io import BytesIO
from itertools import count

from learnsynth.logic.builder import Builder, to_ands
from learnsynth.logic.netlist import FALSE, Netlist, translated
from learnsynth.logic.truth_table import ones, variable


def write_aiger(
    netlist: Netlist, ports: Sequence[tuple[str, int]] = (), controls: Sequence[str] = ()
) -> bytes:
    """`ports` has the name and width of each output port. Bits are named as Yosys names them.

    `controls` names the first inputs, and the rest are `x`. A register is a latch.
    """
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
    counts = ands.inputs, len(ands.registers), len(ands.outputs), len(ands)
    lines = [" ".join(map(str, ["aig", len(literals) - 1, *counts]))]
    lines += map(str, translated([*ands.registers, *ands.outputs], literals))
    inputs = [*((name, 1) for name in controls), ("x", ands.inputs - len(controls))]
    groups = {"i": inputs, "o": ports or [("y", len(ands.outputs))]}
    symbols = [
        f"{kind}{index} {name}\n"
        for kind, group in groups.items()
        for index, name in enumerate(bit_names(group))
    ]
    return "\n".join([*lines, ""]).encode() + bytes(body) + "".join(symbols).encode()


def count_ands(aiger: bytes) -> int:
    return int(aiger[: aiger.index(b"\n")].split()[5])


def read_aiger(aiger: bytes) -> tuple[Netlist, list[str], list[str]]:
    """With the names of its inputs and of its outputs. Raises ValueError if it is malformed."""
    file = BytesIO(aiger)

    def varint() -> int:
        value = 0
        for shift in count(0, 7):
            (octet,) = file.read(1)
            value |= (octet & 0x7F) << shift
            if octet < 0x80:
                break
        return value

    kind, _, *counts = file.readline().split()
    inputs, latches, outputs, ands = map(int, counts)
    if kind != b"aig" or not 0 <= 2 * (latches + outputs + ands) <= len(aiger):
        raise ValueError("it is not binary AIGER")
    builder = Builder(inputs)
    lines = [[*map(int, file.readline().split()), 0] for _ in range(latches + outputs)]
    if any(line[1:2] not in ([0], [1]) for line in lines):
        raise ValueError("a latch has no initial value")
    registers = [builder.register(line[1]) for line in lines[:latches]]
    nets = dict(enumerate([FALSE, *builder.input_literals(), *registers]))
    try:
        for net in range(len(nets), len(nets) + ands):
            high = 2 * net - varint()
            nets[net] = builder.and_(*translated([high, high - varint()], nets))
        ends = translated((line[0] for line in lines), nets)
    except KeyError:
        raise ValueError("a literal names a net that does not exist") from None
    for pair in zip(registers, ends, strict=False):
        builder.drive(*pair)
    symbols = dict(line.partition(" ")[::2] for line in file.read().decode().splitlines())
    input_names = [symbols.get(f"i{index}", "") for index in range(inputs)]
    output_names = [symbols.get(f"o{index}", "") for index in range(outputs)]
    return builder.finish(ends[latches:]), input_names, output_names


def has_latches(aiger: bytes) -> bool:
    return aiger.split(maxsplit=4)[3:4] not in ([], [b"0"])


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


def write_blif(netlist: Netlist, name: str, ports: Sequence[tuple[str, int]]) -> str:
    """A `.names` for each node, and a `.latch` for each register. `ports` is as for AIGER."""
    inputs, outputs = bit_names([("x", netlist.inputs)]), bit_names(ports)
    nets = ["zero", *inputs, *(f"n{net}" for net in netlist.register_nets)]
    nets += [f"n{net}" for net, _ in netlist.nodes()]
    nexts = [f"next{net}" for net in netlist.register_nets]
    lines = [f".model {name}", " ".join([".inputs", *inputs]), " ".join([".outputs", *outputs])]
    lines += [f".latch next{net} n{net} 0" for net in netlist.register_nets]
    lines.append(".names zero")
    for net, (table, fanins, _) in netlist.nodes():
        # ABC refuses a node that has inputs and no cube.
        read = [nets[fanin] for fanin in fanins if table]
        lines.append(" ".join([".names", *read, nets[net]]))
        rows = (row for row in range(1 << len(fanins)) if table >> row & 1)
        lines += [f"{row:0{len(fanins)}b}"[::-1] + " 1" for row in rows]
    for output, literal in zip([*outputs, *nexts], netlist.logic.outputs, strict=True):
        lines += [f".names {nets[literal >> 1]} {output}", f"{~literal & 1} 1"]
    return "\n".join([*lines, ".end", ""])


def read_blif(text: str) -> Netlist:
    """One model of `.names` nodes, each with at most six inputs."""
    inputs: list[str] = []
    outputs: list[str] = []
    fanins: dict[str, list[str]] = {}
    cubes: dict[str, list[list[str]]] = {}
    for line in text.replace("\\\n", " ").splitlines():
        match line.partition("#")[0].split():
            case [] | [".model", _] | [".end"]:
                pass
            case [".inputs", *names]:
                inputs += names
            case [".outputs", *names]:
                outputs += names
            case [".names", *names, node]:
                fanins[node], cubes[node] = names, []
            case [keyword, *_] if keyword.startswith("."):
                raise ValueError(f"BLIF keyword {keyword} is not supported")
            case cube:
                cubes[node].append(cube)

    builder = Builder(len(inputs))
    literals = {name: builder.input(index) for index, name in enumerate(inputs)}
    for name in TopologicalSorter(fanins).static_order():
        if name not in literals:
            operands = [literals[fanin] for fanin in fanins[name]]
            literals[name] = builder.table(_table(cubes[name], len(operands)), operands)
    return builder.finish([literals[name] for name in outputs])


def _table(cubes: list[list[str]], inputs: int) -> int:
    full, table = ones(inputs), 0
    for cube in cubes:
        product = full
        for index, symbol in enumerate(cube[0][:inputs]):
            if symbol != "-":
                product &= variable(index, inputs) ^ (full if symbol == "0" else 0)
        table |= product
    return table ^ full if cubes and cubes[0][-1] == "0" else table
