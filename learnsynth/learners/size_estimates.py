"""What Yosys is likely to count for a netlist of two-input gates, once it is minimised."""

import math

import numpy as np

from learnsynth.hardware.targets import Goal
from learnsynth.logic.netlist import Netlist
from learnsynth.logic.truth_table import XOR

# By the inputs of one unit of size: the gates of a tree that it takes in, and their levels.
_GATES_PER_UNIT = {2: 1.05, 4: 2.5, 6: 3.5}
_LEVELS_PER_UNIT = {2: 1.1, 4: 2.5, 6: 3.0}


def size_of_gates(gates: int, goal: Goal) -> int:
    """In the goal's unit: ANDs, gates or LUTs."""
    return math.ceil(gates / _GATES_PER_UNIT[goal.arity])


def gates_of(netlist: Netlist, counts_ands: bool) -> int:
    """Its gates, or its ANDs. An XOR is three ANDs, or two beside an AND of the same nets."""
    if not counts_ands:
        return len(netlist)
    is_xor, pairs = netlist.tables == XOR, netlist.fanins[:, :2] @ np.array([1 << 32, 1])
    return len(netlist) + int((2 - np.isin(pairs[is_xor], pairs[~is_xor])).sum())


def estimate_size(netlist: Netlist, goal: Goal) -> int:
    return size_of_gates(gates_of(netlist, goal.unit == "ands"), goal)


def levels_within(depth: int, goal: Goal) -> int:
    """The levels of gates that are likely to map to `depth` levels of the goal's unit."""
    return math.floor(depth * _LEVELS_PER_UNIT[goal.arity])
