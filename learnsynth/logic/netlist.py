"""The one form that every circuit takes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from learnsynth.logic.truth_table import MAX_INPUTS, ones

FALSE, TRUE = 0, 1


def translated(literals: Iterable[int], nets: Sequence[int] | Mapping[int, int]) -> list[int]:
    """The same signals in another numbering, in which `nets` has the literal of each net."""
    return [nets[literal >> 1] ^ (literal & 1) for literal in literals]


class Stage(IntEnum):
    """The part of a classifier that a node belongs to. It is no pipeline stage."""

    ENCODER = 0
    LOGIC = 1
    DECODER = 2


class Node(NamedTuple):
    table: int
    fanins: tuple[int, ...]
    stage: Stage


@dataclass(frozen=True, eq=False)
class Netlist:
    """Truth-table nodes in topological order.

    Net 0 is the constant 0, net 1 + i is input i, and the nodes follow. A literal is twice a net,
    plus one if it is inverted. Fanins are nets, padded with 0; outputs are literals.
    """

    inputs: int
    fanins: np.ndarray  # int32 (nodes, 6)
    tables: np.ndarray  # uint64 (nodes,)
    stages: np.ndarray  # uint8 (nodes,)
    outputs: tuple[int, ...]

    @classmethod
    def from_nodes(cls, inputs: int, nodes: list[Node], outputs: list[int]) -> "Netlist":
        """Raises ValueError unless the nodes are well formed and in order."""
        for net, (table, fanins, _) in enumerate(nodes, inputs + 1):
            if not (0 < len(fanins) <= MAX_INPUTS and min(fanins) > 0 and max(fanins) < net):
                raise ValueError(f"net {net} does not read 1 to {MAX_INPUTS} earlier nets")
            if not 0 <= table <= ones(len(fanins)):
                raise ValueError(f"the table of net {net} does not fit its fanins")
        if not all(0 <= literal >> 1 <= inputs + len(nodes) for literal in outputs):
            raise ValueError("an output names a net that does not exist")
        padded = [node.fanins + (0,) * (MAX_INPUTS - len(node.fanins)) for node in nodes]
        return cls(
            inputs,
            np.array(padded, np.int32).reshape(-1, MAX_INPUTS),
            np.array([node.table for node in nodes], np.uint64),
            np.array([node.stage for node in nodes], np.uint8),
            tuple(outputs),
        )

    def __len__(self) -> int:
        return len(self.tables)

    @property
    def first_node(self) -> int:
        return self.inputs + 1

    def nodes(self) -> Iterator[tuple[int, Node]]:
        """Each node with its net."""
        stages = list(Stage)
        rows = zip(self.tables.tolist(), self.fanins.tolist(), self.stages.tolist(), strict=True)
        for net, (table, fanins, stage) in enumerate(rows, self.first_node):
            yield net, Node(table, tuple(filter(None, fanins)), stages[stage])

    @cached_property
    def used_inputs(self) -> np.ndarray:
        """The indices of the inputs that something reads, in order."""
        nets = np.union1d(self.fanins, np.array(self.outputs, np.int64) >> 1)
        return nets[(nets > 0) & (nets <= self.inputs)] - 1

    @cached_property
    def depth(self) -> int:
        return self.depth_after([0] * self.inputs)

    def depth_after(self, arrivals: Sequence[int]) -> int:
        """The level of the latest output, given that of each input."""
        levels = [0, *arrivals]
        for fanins in self.fanins.tolist():
            levels.append(1 + max(levels[net] for net in fanins))
        return max((levels[literal >> 1] for literal in self.outputs), default=0)

    @property
    def max_gate_levels(self) -> int:
        """A bound on the depth in two-input gates: each further input adds a multiplexer's two."""
        return self.depth * (2 * int(np.count_nonzero(self.fanins, axis=1).max(initial=2)) - 3)

    def __str__(self) -> str:
        def name(net: int) -> str:
            return "0" if net == 0 else f"x{net - 1}" if net <= self.inputs else f"n{net}"

        lines = [
            f"n{net} = {node.table:#x}({', '.join(map(name, node.fanins))})"
            for net, node in self.nodes()
        ]
        for index, literal in enumerate(self.outputs):
            lines.append(f"y{index} = {'~' * (literal & 1)}{name(literal >> 1)}")
        return "\n".join(lines)
