"""Cutting a netlist into stages of equal depth, with few bits between them."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, Netlist, Node

Nodes = dict[int, Node]


def cut(netlist: Netlist, count: int) -> list[Netlist]:
    """`count` netlists, each of at most `depth / count` levels, rounded up.

    The first takes `netlist.used_inputs`, each other one the outputs of the one before, and the
    last gives the netlist's outputs.
    """
    levels = -(-netlist.depth // count)
    heights = _heights(netlist)
    left = {net: node for net, node in netlist.nodes() if net in heights}
    results = {literal >> 1 for literal in netlist.outputs} - {0}
    held, stages = (netlist.used_inputs + 1).tolist(), []
    for to_come in reversed(range(count)):
        urgent = {net for net in left if heights[net] > to_come * levels}
        chosen = _narrowest(held, left, urgent, _within(left, levels), results)
        taken = {net: left.pop(net) for net in sorted(chosen)}
        needed = results.union(*(node.fanins for node in left.values()))
        kept = [net for net in (*held, *taken) if net in needed]
        outputs = [2 * net for net in kept] if to_come else netlist.outputs
        stages.append(_stage(held, taken, outputs))
        held = kept
    return stages


def _heights(netlist: Netlist) -> dict[int, int]:
    """For each net that matters, the nodes on the longest path from it, itself included."""
    heights = {literal >> 1: 1 for literal in netlist.outputs}
    for net, node in reversed(list(netlist.nodes())):
        for fanin in node.fanins if net in heights else ():
            heights[fanin] = max(heights.get(fanin, 0), heights[net] + 1)
    return heights


def _within(nodes: Nodes, levels: int) -> set[int]:
    depths: dict[int, int] = {}
    for net, node in nodes.items():
        depths[net] = 1 + max(depths.get(fanin, 0) for fanin in node.fanins)
    return {net for net, depth in depths.items() if depth <= levels}


def _narrowest(
    held: list[int], nodes: Nodes, urgent: set[int], possible: set[int], results: set[int]
) -> set[int]:
    """The nodes, from `urgent` up to `possible`, after which the fewest nets need a register.

    It is a minimum cut. A net has two vertices, and the only edge that can be cut joins them.
    """
    if urgent == possible:
        return urgent
    source, sink = 0, 1
    vertex = {net: 2 + 2 * place for place, net in enumerate((*held, *nodes))}
    firm = {(source, vertex[net]) for net in (*held, *urgent)}
    firm |= {(vertex[net] + 1, sink) for net in results if net in vertex}
    for net, node in nodes.items():
        if net not in possible:
            firm.add((vertex[net], sink))
        for fanin in node.fanins:
            firm |= {(vertex[fanin] + 1, vertex[net]), (vertex[net], vertex[fanin])}
    registers = [(each, each + 1) for each in vertex.values()]
    size = 2 + 2 * len(vertex)
    capacities = np.array([1] * len(registers) + [size] * len(firm), np.int32)
    graph = csr_array((capacities, tuple(np.array([*registers, *firm], np.int32).T)), (size, size))
    spare = (graph - maximum_flow(graph, source, sink).flow) > 0
    # Of the narrowest cuts, the latest: its registers follow LUTs, and so share their cells.
    after = set(breadth_first_order(spare.T, sink, return_predecessors=False).tolist())
    return {net for net in possible if vertex[net] not in after}


def _stage(inputs: list[int], nodes: Nodes, outputs: Sequence[int]) -> Netlist:
    # Verilog has no vector of no bits, which a constant circuit would need.
    builder = Builder(max(1, len(inputs)))
    literals = {0: FALSE} | {net: builder.input(place) for place, net in enumerate(inputs)}
    for net, (table, fanins, stage) in nodes.items():
        builder.stage = stage
        literals[net] = builder.table(table, [literals[fanin] for fanin in fanins])
    return builder.finish([literals[each >> 1] ^ (each & 1) for each in outputs] or [FALSE])
