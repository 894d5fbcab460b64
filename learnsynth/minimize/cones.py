"""Espresso on small cones of the learned logic, with patterns that no row shows as don't-cares."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.packing import pack
from learnsynth.data.encoding import Encoding
from learnsynth.design.design import input_packer
from learnsynth.logic.builder import Builder
from learnsynth.logic.factoring import cube_literals, sum_of_products
from learnsynth.logic.netlist import Netlist, Node, Stage
from learnsynth.logic.simulation import simulate
from learnsynth.logic.tables import compose, ones, variable
from learnsynth.tools.espresso import Cube, Function, minimize_covers

_MOST_LEAVES = 8
_WORDS_AT_A_TIME = 1 << 22


@dataclass(frozen=True)
class Cone:
    """Nodes that only `root` reads, directly or not, and the nets that they read."""

    root: int
    inner: list[int]
    leaves: list[int]


def simplify_cones(
    netlist: Netlist, encoding: Encoding, train: np.ndarray, held_out: np.ndarray
) -> Netlist:
    """The answers stay the same on the rows `train` and `held_out`, and may change on others.

    A cone's unseen patterns are free only if the held-out rows show no pattern that is new: if
    they do, so will other rows. With no held-out rows the function stays as it is.
    """
    nodes = dict(netlist.nodes())
    cones = _find_cones(nodes, netlist.outputs)
    seen, seen_later = (_patterns(netlist, cones, encoding, rows) for rows in (train, held_out))
    functions: list[Function] = []
    for cone, care, later in zip(cones, seen, seen_later, strict=True):
        inputs = len(cone.leaves)
        if not later or later & ~care:
            care = ones(inputs)
        table = _table(cone, nodes)
        on, off = _minterms(table & care, inputs), _minterms(~table & care, inputs)
        functions += [Function(on=on, off=off, free=[]), Function(on=off, off=on, free=[])]
    covers = minimize_covers(functions)

    better: dict[int, tuple[Cone, list[Cube], int]] = {}
    for index, cone in enumerate(cones):
        sizes = [_gates(cover, len(cone.leaves)) for cover in covers[2 * index : 2 * index + 2]]
        if min(sizes) < len(cone.inner):
            inverted = sizes.index(min(sizes))
            better[cone.root] = cone, covers[2 * index + inverted], inverted
    if not better:
        return netlist

    builder = Builder(netlist.inputs)
    literals = [2 * net for net in range(netlist.first_node)]
    for net, node in nodes.items():
        builder.stage = node.stage
        if net in better:
            cone, cover, inverted = better[net]
            literals.append(
                _build(builder, cover, [literals[leaf] for leaf in cone.leaves]) ^ inverted
            )
        else:
            literals.append(builder.table(node.table, [literals[fanin] for fanin in node.fanins]))
    return builder.finish([literals[literal >> 1] ^ (literal & 1) for literal in netlist.outputs])


def _find_cones(nodes: dict[int, Node], outputs: tuple[int, ...]) -> list[Cone]:
    gates = {
        net for net, node in nodes.items() if node.stage == Stage.LOGIC and len(node.fanins) == 2
    }
    readers = Counter(fanin for node in nodes.values() for fanin in node.fanins)
    readers.update(literal >> 1 for literal in outputs)
    cones = []
    for root in sorted(gates, reverse=True):
        if root not in gates:
            continue
        inner, leaves = [root], Counter(nodes[root].fanins)
        while owned := [net for net in leaves if net in gates and leaves[net] == readers[net]]:
            net = min(owned, key=lambda net: len(set(nodes[net].fanins) - set(leaves)))
            if len({*leaves, *nodes[net].fanins}) - 1 > _MOST_LEAVES:
                break
            del leaves[net]
            leaves.update(nodes[net].fanins)
            inner.append(net)
        gates -= set(inner)
        if len(inner) > 1:
            cones.append(Cone(root, sorted(inner), sorted(leaves)))
    return cones


def _table(cone: Cone, nodes: dict[int, Node]) -> int:
    inputs = len(cone.leaves)
    tables = {leaf: variable(index, inputs) for index, leaf in enumerate(cone.leaves)}
    for net in cone.inner:
        operands = [tables[fanin] for fanin in nodes[net].fanins]
        tables[net] = compose(nodes[net].table, operands, ones(inputs))
    return tables[cone.root]


def _minterms(table: int, inputs: int) -> list[Cube]:
    return [f"{row:0{inputs}b}"[::-1] for row in range(1 << inputs) if table >> row & 1]


def _build(builder: Builder, cover: list[Cube], operands: list[int]) -> int:
    return sum_of_products(builder, [cube_literals(cube, operands) for cube in cover])


def _gates(cover: list[Cube], inputs: int) -> int:
    builder = Builder(inputs)
    _build(builder, cover, [builder.input(index) for index in range(inputs)])
    return len(builder)


def _patterns(
    netlist: Netlist, cones: list[Cone], encoding: Encoding, rows: np.ndarray
) -> list[int]:
    """For each cone, a truth table of the patterns that its leaves show on these rows."""
    leaves = [2 * leaf for cone in cones for leaf in cone.leaves]
    starts = np.cumsum([0, *(len(cone.leaves) for cone in cones)])
    seen = np.zeros((len(cones), 1 << _MOST_LEAVES), np.uint64)
    step = 64 * max(1, _WORDS_AT_A_TIME // max(1, len(leaves)))
    for start in range(0, len(rows) if cones else 0, step):
        part = rows[start : start + step]
        values = simulate(netlist, input_packer(netlist, encoding)(part), leaves)
        _mark_patterns(values, starts, pack(np.ones(len(part), bool)), seen)
    return [int.from_bytes(row.tobytes(), "little") for row in pack(seen != 0)]


@kernel
def _mark_patterns(
    values: np.ndarray, starts: np.ndarray, present: np.ndarray, seen: np.ndarray
) -> None:
    """Make `seen` (cones, patterns) non-zero where a cone's rows of `values` show a pattern."""
    rows_with = np.empty(seen.shape[1], np.uint64)
    for cone in range(len(seen)):
        for word in range(len(present)):
            rows_with[0], patterns = present[word], 1
            for leaf in range(starts[cone], starts[cone + 1]):
                for pattern in range(patterns):
                    rows_with[patterns + pattern] = rows_with[pattern] & values[leaf, word]
                    rows_with[pattern] &= ~values[leaf, word]
                patterns *= 2
            for pattern in range(patterns):
                seen[cone, pattern] |= rows_with[pattern]
