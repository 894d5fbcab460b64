"""Rounds of annealing on one bit's rows, at a price on logic that comes from description length.

Each link of a carry or compare chain is a majority of two tests and the next link. Few rows get
far down it, so the search stops early. Where the links' tests step evenly through the columns,
those steps are continued. Shuffled columns have no such steps, and the chain stays as it is.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.learners.graft.resubstitution import Bench, Prices, anneal
from learnsynth.learners.graft.wiring import TABLE, answers_of, constant_circuit, tidied, with_room
from learnsynth.learners.problem import Problem
from learnsynth.learners.size_estimates import gates_of
from learnsynth.learners.tree import CHILD, COLUMN, BitProblem, grow, leaf_values
from learnsynth.logic.builder import Builder
from learnsynth.logic.truth_table import support, tabulate

_MOST_WORDS = 512
# In pins: what each further gate of a table costs, and each gate of a test.
_TABLE_GATE, _TEST_GATE = 0.2, 0.1
_HOT_SHARE, _HEAT, _LAST_HEAT = 0.6, 0.6, 0.02


class Found(NamedTuple):
    """A circuit, with its errors on the search's rows and its size in pins."""

    nodes: np.ndarray
    errors: int
    pins: float


class Search:
    """A pin takes bits to describe, and so does a wrong row. `thrift` weighs the first."""

    def __init__(self, bit: BitProblem, problem: Problem) -> None:
        generator, words = stream(problem.seed, "graft"), np.arange(bit.sides.shape[1])
        if len(words) > _MOST_WORDS and not problem.exact:
            words = np.sort(generator.choice(words, _MOST_WORDS, replace=False))
        self.tests = np.ascontiguousarray(bit.train_tests[words].T)
        self.sides = np.ascontiguousarray(bit.sides[:, words])
        self.first, self.logs = len(self.tests) + 1, bit.table
        self._counts = np.bitwise_count(self.sides).sum(axis=1).tolist()
        self.rows = max(1, sum(self._counts))
        self._table_pins = _table_pins(problem.goal.unit == "ands")
        self._test_pins = np.concatenate([[0], _TEST_GATE * bit.bank.costs])
        self._state = generator.integers(1 << 63, size=1, dtype=np.uint64)
        self._values = np.empty((0, len(words)), np.uint64)

    def constant(self) -> Found:
        return self.judge(constant_circuit(self._counts[1] > self._counts[0]))

    def wrong_rows(self, nodes: np.ndarray) -> np.ndarray:
        answers = answers_of(nodes, self.first, self._bench(nodes).values)
        return answers & self.sides[0] | ~answers & self.sides[1]

    def judge(self, nodes: np.ndarray) -> Found:
        errors = np.bitwise_count(self.wrong_rows(nodes)).sum()
        pins = self._table_pins.min(axis=0)[nodes[:, TABLE]].sum() + (nodes[-1, 0] > 0)
        read = np.unique(nodes[:, :TABLE])
        return Found(nodes, int(errors), pins + self._test_pins[read[read < self.first]].sum())

    def length(self, found: Found, thrift: float) -> float:
        """The bits that describe the circuit and the rows that it gets wrong."""
        rows, errors = self.rows, min(found.errors, self.rows // 2)
        choices = math.lgamma(rows + 1) - math.lgamma(errors + 1) - math.lgamma(rows - errors + 1)
        return choices / math.log(2) + thrift * self._pin_bits(found) * found.pins

    def price(self, found: Found, thrift: float) -> float:
        """The errors that one more pin must mend. Near chance, luck mends about the root of all."""
        error_bits = math.log2(max(1.001, (self.rows - found.errors) / (found.errors + 1)))
        return min(thrift * self._pin_bits(found) / error_bits, thrift * math.sqrt(self.rows) / 2)

    def round(self, found: Found, price: float, moves: int, lure: float = 1.0) -> Found:
        """It swells at some heat and at `lure` times the price, and then shrinks."""
        hot = self._anneal(found.nodes, price * lure, _HOT_SHARE * moves, price * lure * _HEAT)
        return self.cool(hot, price, (1 - _HOT_SHARE) * moves)

    def cool(self, nodes: np.ndarray, price: float, moves: float) -> Found:
        return self.judge(self._anneal(nodes, price, moves, price * _LAST_HEAT))

    def _pin_bits(self, found: Found) -> float:
        return math.log2(self.first + len(found.nodes)) + 2

    def _anneal(self, nodes: np.ndarray, price: float, moves: float, heat: float) -> np.ndarray:
        tables = price * self._table_pins
        prices = Prices(tables, tables.min(axis=1), price * self._test_pins)
        return anneal(nodes, self._bench(nodes), prices, round(moves), heat)

    def _bench(self, nodes: np.ndarray) -> Bench:
        needed = 2 * (len(nodes) + 64)
        if len(self._values) < self.first + needed:
            self._values = with_room(self.tests, 2 * needed)
        nets, words = self._values.shape
        wanted, cells = np.split(np.empty((10, words), np.uint64), [2])
        shadows, dues = np.empty(nets, np.int64), np.empty(nets)
        return Bench(self._values, self.sides, self.logs, wanted, cells, shadows, dues, self._state)


@cache
def table_gates(counts_ands: bool) -> np.ndarray:
    """The gates, or the ANDs, that each table of three inputs is built from."""

    def gates(table: int) -> int:
        builder = Builder(3)
        output = builder.gates(table, [builder.input(pin) for pin in range(3)])
        return gates_of(builder.finish([output]), counts_ands)

    return np.array([gates(table) for table in range(256)])


@cache
def _table_pins(counts_ands: bool) -> np.ndarray:
    """As `Prices.tables`, in pins. A table takes the place of a wire, which is one pin."""
    pins = np.full((8, 256), np.inf)
    for table, gates in enumerate(table_gates(counts_ands)):
        read = support(table, 3)
        further = gates - max(0, len(read) - 1)
        pins[sum(1 << pin for pin in read), table] = len(read) - 1 + _TABLE_GATE * further
    return pins


# A chain of so many places is wrong on one row in a million.
_MOST_LINKS = 19
_EVEN_LINKS = 4


def _majority(inverted: int) -> int:
    return tabulate(lambda row: (row ^ inverted).bit_count() > 1, 3)


_INVERTED_PINS = {_majority(inverted): inverted for inverted in range(8)}

# A link's node, and the literals of its two tests as the chain's head sees them.
Link = tuple[int, int, int]


def continued(search: Search, found: Found) -> Found:
    """With a chain made longer, if that makes no more rows wrong."""
    longer = map(search.judge, _continuations(found.nodes, search.first))
    best = min(longer, key=lambda each: each.errors, default=found)
    return best if best.errors <= found.errors else found


def _continuations(nodes: np.ndarray, first: int) -> Iterator[np.ndarray]:
    """For each run of even links, the circuit with new links in place of all that follows it."""
    chains = {node: list(_chain(nodes, first, node)) for node in range(len(nodes))}
    inner = {link[0] for chain in chains.values() for link in chain[1:]}
    for chain in (chain for node, chain in chains.items() if node not in inner):
        for end in range(len(chain), _EVEN_LINKS - 1, -1):
            lanes = _even_lanes([link[1:] for link in chain[end - _EVEN_LINKS : end]])
            if lanes is not None:
                taken = {literal >> 1 for link in chain[:end] for literal in link[1:]}
                more = list(_further(*lanes, taken, first, _MOST_LINKS - end))
                if end + len(more) > len(chain):
                    yield from (
                        _with_tail(nodes, first, chain[end - 1], more, tie) for tie in (0, 1)
                    )
                break


def _chain(nodes: np.ndarray, first: int, node: int) -> Iterator[Link]:
    """From this node down. Inverting a majority inverts its pins, so polarity is passed on."""
    inverted = 0
    while node >= 0 and nodes[node, TABLE] in _INVERTED_PINS:
        inverted = _INVERTED_PINS[nodes[node, TABLE]] ^ 7 * (inverted & 1)
        below, a, b = nodes[node, :TABLE].tolist()
        if below < first or a >= first:
            return
        yield node, 2 * a + (inverted >> 1 & 1), 2 * b + (inverted >> 2)
        node = below - first


def _even_lanes(pairs: list[tuple[int, int]]) -> tuple[np.ndarray, np.ndarray] | None:
    """The last pair and the step of each of its literals, if the pairs can be ordered so."""
    for ordered in product(*map(permutations, pairs)):
        steps = np.diff(ordered, axis=0)
        if (steps == steps[0]).all() and steps.all() and not (steps & 1).any():
            return np.array(ordered[-1]), steps[0]
    return None


def _further(
    pair: np.ndarray, steps: np.ndarray, taken: set[int], first: int, most: int
) -> Iterator[list[int]]:
    """Until a lane leaves the tests, or runs into one that the chain has."""
    for _ in range(most):
        pair = pair + steps
        nets = set((pair >> 1).tolist())
        if len(nets - taken) < 2 or min(nets) < 1 or max(nets) >= first:
            return
        taken = taken | nets
        yield pair.tolist()


def _with_tail(
    nodes: np.ndarray, first: int, link: Link, more: list[list[int]], tie: int
) -> np.ndarray:
    """The new links go before all the nodes. The last gives `tie` where its tests differ."""
    node, head, _ = link
    tail = [
        [first + place - 1 if place else 0, a >> 1, b >> 1, _majority(2 * (a & 1) + 4 * (b & 1))]
        for place, (a, b) in enumerate(reversed(more))
    ]
    tail[0][TABLE] = _majority(_INVERTED_PINS[tail[0][TABLE]] | tie)
    moved = nodes.copy()
    moved[:, :TABLE] += len(tail) * (nodes[:, :TABLE] >= first)
    own = _INVERTED_PINS[nodes[node, TABLE]]
    # The tail is as the head sees it, and this node may be the inverse of that.
    is_inverse = (own >> 1 ^ head) & 1
    moved[node, 0], moved[node, TABLE] = first + len(tail) - 1, _majority(own & 6 | is_inverse)
    return tidied(np.vstack([tail, moved]), first)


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
