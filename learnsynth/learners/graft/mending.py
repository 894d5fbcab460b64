"""Making a circuit right on every row that the tests can tell apart."""

import numpy as np

from learnsynth.learners.graft.search import Found, Search
from learnsynth.learners.graft.wiring import tidied
from learnsynth.learners.growing import CHILD, COLUMN, grow
from learnsynth.learners.tree import leaf_values

_XOR, _MULTIPLEXER = 0x66, 0xCA


def mended(search: Search, found: Found) -> Found:
    """The circuit, inverted wherever a decision tree says that it is wrong."""
    wrong = search.wrong_rows(found.nodes)
    sides = np.stack([(search.sides[0] | search.sides[1]) & ~wrong, wrong])
    tests = np.ascontiguousarray(search.tests.T)
    none, free = np.empty((len(tests), 0), np.uint64), np.zeros(tests.shape[1], np.int64)
    tree = grow(tests, none, sides, free, search.logs)

    # A tree's node becomes a multiplexer, and children come before their parent.
    nodes, output = found.nodes.tolist(), search.first + len(found.nodes) - 1
    last = output + len(tree)
    for (column, child), value in zip(
        tree[::-1, [COLUMN, CHILD]].tolist(), leaf_values(tree)[::-1].tolist(), strict=True
    ):
        is_leaf = column < 0
        pins = [0, 0, 0] if is_leaf else [last - child, last - child - 1, 1 + column]
        nodes.append([*pins, 0xFF * value if is_leaf else _MULTIPLEXER])
    nodes.append([output, last, 0, _XOR])
    return search.judge(tidied(np.array(nodes, np.int64), search.first))
