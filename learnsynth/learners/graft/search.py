"""Rounds of annealing on one bit's rows, at a price on logic that comes from description length."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from learnsynth.base.seeds import stream
from learnsynth.learners.estimates import gates_of
from learnsynth.learners.graft.annealing import anneal
from learnsynth.learners.graft.sites import Bench, Prices
from learnsynth.learners.graft.wiring import TABLE, answers_of, constant_circuit, with_room
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import BitProblem
from learnsynth.logic.builder import Builder
from learnsynth.logic.tables import support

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
