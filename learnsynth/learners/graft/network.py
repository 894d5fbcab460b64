"""A network of three-input LUTs as the search holds it: simulating it, and substituting in it.

`nodes` is int64 (nodes, 4): three pins and a table, each node after those that it reads. Net 0 is
false, the features follow, and node i is net `first + i`. Pins are distinct and descending, so
unused ones come last and read net 0. The last node is the output: a wire or an inverter.
"""

import numpy as np

from learnsynth._utils.bits import mux, of_two
from learnsynth._utils.jit import allocating_routine, inlined, kernel, routine
from learnsynth.logic.netlist import Netlist

TABLE = 3
WIRE, INVERTER = 0xAA, 0x55
# For a site that is a whole node, and not one of its pins.
WHOLE = -1
_PIN_MASKS = (0xAA, 0xCC, 0xF0)


def constant_circuit(value: bool) -> np.ndarray:
    return np.array([[0, 0, 0, INVERTER if value else WIRE]], np.int64)


@inlined
def _reads(table: int, pin: int) -> bool:
    return (table ^ table >> (1 << pin)) & ~_PIN_MASKS[pin] & 0xFF != 0


@routine
def _apply(table: int, values: np.ndarray, a: int, b: int, c: int, target: int) -> None:
    """Row `target` of `values` (nets, words) becomes the table of rows a, b and c."""
    entries, of_a, of_b, of_c = np.uint64(table), values[a], values[b], values[c]
    result = values[target]
    for word in range(len(result)):
        x, y = of_a[word], of_b[word]
        result[word] = mux(of_c[word], of_two(entries, 0, x, y), of_two(entries, 4, x, y))


@routine
def simulate(nodes: np.ndarray, first: int, values: np.ndarray) -> None:
    for node in range(len(nodes)):
        a, b, c = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        _apply(nodes[node, TABLE], values, a, b, c, first + node)


@routine
def simulate_flipped(
    nodes: np.ndarray, first: int, values: np.ndarray, node: int, pin: int, flipped: np.ndarray
) -> None:
    """Simulate with a site inverted, into the rows of `values` after the nodes' own.

    `flipped` gets each net's row: a new one in the site's transitive fanout, else the net itself.
    """
    count = len(nodes)
    for net in range(first + count):
        flipped[net] = net
    for index in range(node, count):
        a, b, c = flipped[nodes[index, 0]], flipped[nodes[index, 1]], flipped[nodes[index, 2]]
        table = nodes[index, TABLE]
        if index == node:
            table = table ^ 0xFF if pin == WHOLE else _with_pin_inverted(table, pin)
        elif max(a, b, c) < first + count:
            continue
        flipped[first + index] = first + count + index
        _apply(table, values, a, b, c, first + count + index)
    if pin == WHOLE:
        flipped[first + node] = first + node


@inlined
def _with_pin_inverted(table: int, pin: int) -> int:
    mask, step = _PIN_MASKS[pin], 1 << pin
    return (table & mask) >> step | (table << step) & mask


@allocating_routine
def substitute(
    nodes: np.ndarray, first: int, node: int, pin: int, flipped: np.ndarray, replacement: np.ndarray
) -> np.ndarray:
    """The circuit in which the last node of `replacement` drives the site.

    The replacement's nets follow the circuit's. It reads none in the site's transitive fanout.
    """
    count = len(nodes)
    literals = 2 * np.arange(first + count + len(replacement))
    made, size = np.empty((count + len(replacement), 4), np.int64), 0
    for index in range(count):
        if flipped[first + index] == first + index:
            size = _append(made, size, first, nodes[index], literals, first + index)
    for index in range(len(replacement)):
        size = _append(made, size, first, replacement[index], literals, first + count + index)
    rewired = nodes[node].copy()
    if pin == WHOLE:
        literals[first + node] = literals[-1]
    else:
        rewired[pin] = len(literals) - 1
    for index in range(node, count):
        if flipped[first + index] != first + index:
            source = rewired if index == node else nodes[index]
            size = _append(made, size, first, source, literals, first + index)
    return _sweep_dangling(made, size, first, literals[first + count - 1])


@kernel
def normalize(nodes: np.ndarray, first: int) -> np.ndarray:
    """A circuit in the standard form, from nodes whose pins are in any order or repeated."""
    literals = 2 * np.arange(first + len(nodes))
    made, size = np.empty((len(nodes) + 1, 4), np.int64), 0
    for index in range(len(nodes)):
        size = _append(made, size, first, nodes[index], literals, first + index)
    return _sweep_dangling(made, size, first, literals[-1])


@routine
def _append(
    made: np.ndarray, size: int, first: int, source: np.ndarray, literals: np.ndarray, net: int
) -> int:
    """Copy a node, unless it comes to a wire or a constant. Its literal goes to `literals[net]`."""
    x, y, z = literals[source[0]], literals[source[1]], literals[source[2]]
    a, b, c = x >> 1, y >> 1, z >> 1
    while True:
        a, b, c = _descending(a, b, c)
        table = 0
        of_x, of_y, of_z = _column(x, a, b, c), _column(y, a, b, c), _column(z, a, b, c)
        for row in range(8):
            entry = (of_x >> row & 1) | (of_y >> row & 1) << 1 | (of_z >> row & 1) << 2
            table |= (source[TABLE] >> entry & 1) << row
        kept = a * _reads(table, 0), b * _reads(table, 1), c * _reads(table, 2)
        if kept == (a, b, c):
            break
        a, b, c = kept
    if not b:
        literals[net] = 2 * a + (table & 1)
        return size
    made[size, 0], made[size, 1], made[size, 2], made[size, TABLE] = a, b, c, table
    literals[net] = 2 * (first + size)
    return size + 1


@inlined
def _descending(a: int, b: int, c: int) -> tuple[int, int, int]:
    """The distinct ones, largest first, and then zeros."""
    top, bottom = max(a, b, c), min(a, b, c)
    middle = a + b + c - top - bottom
    if middle == top:
        return top, bottom * (bottom != top), 0
    return top, middle, bottom * (bottom != middle)


@inlined
def _column(literal: int, a: int, b: int, c: int) -> int:
    """A literal's table over nets a, b and c. Any other net counts as false."""
    net, column = literal >> 1, 0
    if net:
        column = 0xAA * (net == a) | 0xCC * (net == b) | 0xF0 * (net == c)
    return column ^ 0xFF * (literal & 1)


@allocating_routine
def _sweep_dangling(made: np.ndarray, size: int, first: int, output: int) -> np.ndarray:
    """With an output node, and without dangling nodes."""
    made[size, 0], made[size, 1], made[size, 2] = output >> 1, 0, 0
    made[size, TABLE] = INVERTER if output & 1 else WIRE
    is_live = np.zeros(first + size + 1, np.bool_)
    is_live[-1] = True
    for index in range(size, -1, -1):
        for pin in range(3 * is_live[first + index]):
            is_live[made[index, pin]] = True
    nets, kept = np.arange(first + size + 1), 0
    for index in range(size + 1):
        if is_live[first + index]:
            for pin in range(3):
                made[kept, pin] = nets[made[index, pin]]
            made[kept, TABLE], nets[first + index] = made[index, TABLE], first + kept
            kept += 1
    return made[:kept]


def with_room(features: np.ndarray, rows: int) -> np.ndarray:
    """The values of net 0 and of the features (features, words), and so many rows after them."""
    return np.pad(features, ((1, rows), (0, 0)))


@kernel
def simulate_output(nodes: np.ndarray, first: int, values: np.ndarray) -> np.ndarray:
    """The output's words. `values` is from `with_room`."""
    simulate(nodes, first, values)
    return values[first + len(nodes) - 1]


def from_netlist(netlist: Netlist) -> np.ndarray:
    """From a netlist of the features that has one output, and at most three fanins a node."""
    (output,) = netlist.outputs
    nodes = np.column_stack([netlist.fanins[:, :TABLE], netlist.tables.astype(np.int64)])
    last = [output >> 1, 0, 0, INVERTER if output & 1 else WIRE]
    return normalize(np.vstack([nodes, last]), netlist.first_node)
