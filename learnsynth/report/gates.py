"""A small circuit as AND, OR and XOR gates, and as equations."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from learnsynth.design.design import Design
from learnsynth.logic.lowering import to_gates
from learnsynth.logic.netlist import Stage
from learnsynth.logic.tables import XOR

# More than this cannot be followed by eye.
_MOST_GATES, _MOST_OUTPUTS = 100, 32
_MOST_OPERANDS = 6

# A net, and whether it is inverted.
Pin = tuple[int, bool]


@dataclass(frozen=True)
class Gate:
    operator: Literal["&", "|", "^"]
    pins: tuple[Pin, ...]
    stage: Stage


@dataclass(frozen=True)
class Gates:
    """`inputs` and `gates` are by net, in topological order. Net 0 is the constant 0."""

    inputs: dict[int, str]
    gates: dict[int, Gate]
    outputs: dict[str, Pin]


def gates_of(design: Design) -> Gates | None:
    """None unless the circuit is small. Each gate takes the form with the fewest inversions."""
    if len(design.netlist) > _MOST_GATES or len(design.netlist.outputs) > _MOST_OUTPUTS:
        return None
    netlist = to_gates(design.netlist)
    if len(netlist) > _MOST_GATES:
        return None
    gates: dict[int, Gate] = {}
    flipped: set[int] = set()  # The gate gives the complement of the netlist's net.
    for net, (table, fanins, stage) in netlist.nodes():
        if table == XOR:
            gates[net] = Gate("^", tuple((fanin, False) for fanin in fanins), stage)
            is_flipped = len(flipped.intersection(fanins)) == 1
        else:
            # One row of the table differs from the other three, and gives the AND's inversions.
            is_flipped = table.bit_count() == 3
            row = (table ^ 0b1111 if is_flipped else table).bit_length() - 1
            pins = tuple(
                (fanin, bool(row >> place & 1) == (fanin in flipped))
                for place, fanin in enumerate(fanins)
            )
            gates[net] = Gate("&", pins, stage)
            if all(inverted for _, inverted in pins):
                gates[net] = Gate("|", tuple((fanin, False) for fanin in fanins), stage)
                is_flipped = not is_flipped
        if is_flipped:
            flipped.add(net)
    names = [
        _bit_name(port.name, port.width, bit) for port in design.ports for bit in range(port.width)
    ]
    outputs = [(each >> 1, bool(each & 1) != (each >> 1 in flipped)) for each in netlist.outputs]
    inputs = {bit + 1: _input_name(design, bit) for bit in netlist.used_inputs.tolist()}
    return Gates(inputs, gates, dict(zip(names, outputs, strict=True)))


def _input_name(design: Design, bit: int) -> str:
    layout = design.schema.encoding.layout
    field = next(each for each in layout if 0 <= bit - each.position < each.width)
    if field.kind == "missing":
        return f"{field.name}.missing"
    return _bit_name(field.name, field.width, bit - field.position)


def _bit_name(name: str, width: int, bit: int) -> str:
    return f"{name}[{bit}]" if width > 1 else name


def wire_names(circuit: Gates) -> dict[int, str]:
    """A name for each gate that is read twice, or that would make its reader's equation long."""
    readers = Counter(net for gate in circuit.gates.values() for net, _ in gate.pins)
    readers.update(net for net, _ in circuit.outputs.values())
    operands: dict[int, int] = {}
    named = {net for net in circuit.gates if readers[net] > 1}
    for net, gate in circuit.gates.items():
        sizes = {fanin: 1 if fanin in named else operands.get(fanin, 1) for fanin, _ in gate.pins}
        while sum(sizes.values()) > _MOST_OPERANDS:
            named.add(longest := max(sizes, key=sizes.__getitem__))
            sizes[longest] = 1
        operands[net] = sum(sizes.values())
    prefix = "n"
    while any(
        name.removeprefix(prefix).isdigit()
        for name in circuit.inputs.values()
        if name.startswith(prefix)
    ):
        prefix += "_"
    return {net: f"{prefix}{number}" for number, net in enumerate(sorted(named), 1)}


def equations(circuit: Gates) -> list[tuple[str, str]]:
    """Each named wire and each output, with its expression in Verilog's operators."""
    wires = wire_names(circuit)
    names = {0: "0", **circuit.inputs, **wires}
    texts: dict[int, str] = {}

    def operand(pin: Pin, within: str | None) -> str:
        net, inverted = pin
        if net in names:
            return "1" if pin == (0, True) else "~" * inverted + names[net]
        is_bare = not inverted and within in (None, circuit.gates[net].operator)
        return texts[net] if is_bare else f"{'~' * inverted}({texts[net]})"

    for net, gate in circuit.gates.items():
        texts[net] = f" {gate.operator} ".join(operand(pin, gate.operator) for pin in gate.pins)
    return [
        *((name, texts[net]) for net, name in wires.items()),
        *((name, operand(pin, None)) for name, pin in circuit.outputs.items()),
    ]
