"""A circuit that the search found, as a model of one bit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.bits.packing import unpack
from learnsynth.learners.bitmodel import BitModel
from learnsynth.learners.graft.search import table_gates
from learnsynth.learners.graft.wiring import TABLE, answers_of, with_room
from learnsynth.learners.tree import BitProblem
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


@dataclass(frozen=True, eq=False)
class Grafted(BitModel):
    """It was found on the rows of `bit` at this `thrift`, as `Search` takes it."""

    bit: BitProblem
    nodes: np.ndarray
    thrift: float
    train_errors: float
    valid_errors: float

    @cached_property
    def _nets(self) -> np.ndarray:
        """Net 0 and the tests that it reads."""
        nets = np.union1d(self.nodes[:, :TABLE], [0])
        return nets[nets <= len(self.bit.bank)]

    @cached_property
    def _compact(self) -> np.ndarray:
        """Its nodes, over those nets alone."""
        own = len(self.bit.bank) + 1 + np.arange(len(self.nodes))
        pins = np.searchsorted(np.concatenate([self._nets, own]), self.nodes[:, :TABLE])
        return np.column_stack([pins, self.nodes[:, TABLE]])

    @cached_property
    def gates(self) -> int:
        tests = self.bit.bank.costs[self._nets[1:] - 1].sum()
        return int(table_gates(False)[self.nodes[:, TABLE]].sum() + tests)

    @cached_property
    def depth(self) -> int:
        costs = self.bit.bank.costs[self._nets[1:] - 1].tolist()
        depths = [0, *(cost.bit_length() for cost in costs)]
        for *pins, table in self._compact.tolist():
            levels = min(3, int(table_gates(False)[table]))
            depths.append(max(depths[pin] for pin in pins) + levels)
        return depths[-1]

    @cached_property
    def rank(self) -> tuple[float, float, int]:
        """The learner yields a model only if it is to replace those of higher thrift."""
        return self.thrift, self.train_errors, self.gates

    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        read = np.ascontiguousarray(tests[:, self._nets[1:] - 1].T)
        values = with_room(read, len(self.nodes))
        return unpack(answers_of(self._compact, len(self._nets), values), rows) > 0

    def build(self, builder: Builder, fields: list[list[int]]) -> int:
        tests = (self._nets[1:] - 1).tolist()
        literals = [0, *(self.bit.bank.build(builder, fields, test) for test in tests)]
        builder.stage = Stage.LOGIC
        for *pins, table in self._compact.tolist():
            literals.append(builder.gates(table, [literals[pin] for pin in pins]))
        return literals[-1]
