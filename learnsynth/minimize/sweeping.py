"""Merging nodes that are equal on every input, where the inputs are few enough to try them all.

Counters over votes that depend on few inputs are full of such nodes. A SAT solver, as in Yosys's
mapping, can take hours to prove them equal.
"""

import numpy as np

from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, Netlist, translated
from learnsynth.logic.simulation import simulate
from learnsynth.logic.tables import variable

_MOST_NODE_WORDS, _WORDS_AT_A_TIME = 1 << 30, 256
# Below this, nothing is hard to prove.
_FEWEST_NODES = 300


def merge_equal_nodes(netlist: Netlist) -> Netlist:
    """The same function. A netlist that reads too many inputs comes back as it is."""
    words = 1 << max(0, len(netlist.used_inputs) - 6)
    if len(netlist) < _FEWEST_NODES or words * len(netlist) > _MOST_NODE_WORDS:
        return netlist
    groups, inversions = _equal_groups(netlist, words)
    builder = Builder(netlist.inputs)
    literals = [2 * net for net in range(netlist.first_node)]
    built = {groups[0]: FALSE}
    for index, (_, node) in enumerate(netlist.nodes(), 1):
        if groups[index] not in built:
            builder.stage = node.stage
            literal = builder.table(node.table, [literals[fanin] for fanin in node.fanins])
            built[groups[index]] = literal ^ inversions[index]
        literals.append(built[groups[index]] ^ inversions[index])
    return builder.finish(translated(netlist.outputs, literals))


def _equal_groups(netlist: Netlist, words: int) -> tuple[list[int], list[int]]:
    """For the constant 0 and each node: the first that is equal, and its value on the zero row.

    Nodes are compared after inverting those that are 1 there.
    """
    literals = 2 * np.append(0, netlist.first_node + np.arange(len(netlist)))
    count = len(netlist.used_inputs)
    inversions = simulate(netlist, np.zeros((1, count), np.uint64), literals.tolist())[:, 0] & 1
    literals += inversions.astype(np.int64)
    groups = np.zeros(len(literals), np.int64)
    for start in range(0, words, _WORDS_AT_A_TIME):
        numbers = np.arange(start, min(words, start + _WORDS_AT_A_TIME), dtype=np.uint64)
        inputs = np.empty((len(numbers), count), np.uint64)
        for index in range(count):
            inputs[:, index] = variable(index, 6) if index < 6 else -(numbers >> index - 6 & 1)
        open_nodes = np.flatnonzero(np.bincount(groups)[groups] > 1)
        values = simulate(netlist, inputs, literals[open_nodes].tolist())
        firsts = np.searchsorted(open_nodes, groups[open_nodes])
        parted: dict[tuple[int, bytes], int] = {}
        for place in np.flatnonzero((values != values[firsts]).any(axis=1)).tolist():
            node = open_nodes[place]
            groups[node] = parted.setdefault((groups[node], values[place].tobytes()), node)
    return groups.tolist(), inversions.tolist()
