"""An annealed network as a classifier: its answers, its netlist and its size."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.learners.estimates import gates_of
from learnsynth.learners.vote.counting import Tally
from learnsynth.learners.vote.inputs import Inputs
from learnsynth.learners.vote.loss import evaluate
from learnsynth.learners.vote.network import Network
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import FALSE, Netlist, Stage
from learnsynth.logic.tables import XOR
from learnsynth.targets.goal import Goal

_ROWS_AT_A_TIME = 1 << 13
# By the inputs of a table. Mapping to LUTs spends some of them on speed.
_MAPPED_PER_TABLE = {2: 1.0, 4: 1.1, 6: 1.14}
_MORE_PER_DOUBLING = 0.05


@dataclass(frozen=True)
class Shape:
    """What is the same for every network of one problem."""

    inputs: Inputs
    classes: int
    goal: Goal
    positive: int | None
    has_score: bool


@dataclass(frozen=True)
class VotingCircuit:
    """`network` must not change while this is in use."""

    shape: Shape
    network: Network
    least_lead: int | None = None  # A row that is won by less is rejected.

    @cached_property
    def tally(self) -> Tally:
        network, taps = self.network, self.network.taps()
        classes, weights = network.tap_classes[taps], network.tap_weights[taps]
        return Tally(classes, weights, network.biases, self.shape.positive)

    def votes(self, values: np.ndarray) -> np.ndarray:
        """int32 (classes, rows), from (rows, fields)."""
        network, order = self.network, self.network.in_order()
        tests = np.flatnonzero(network.holds[: network.first_slot])
        votes = np.empty((self.shape.classes, len(values)), np.int32)
        for start in range(0, len(values), _ROWS_AT_A_TIME):
            part = values[start : start + _ROWS_AT_A_TIME]
            packed = self.shape.inputs.pack(part, tests - 1)
            nets = np.zeros((len(network.holds), len(packed)), np.uint64)
            nets[tests] = packed.T
            scores = np.empty((len(votes), 64 * len(packed)), np.float32)
            evaluate(network, order, nets, scores)
            votes[:, start : start + len(part)] = scores[:, : len(part)]
        return votes

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        network = self.network
        literals = {0: FALSE}
        for net in np.flatnonzero(network.holds[: network.first_slot]).tolist():
            literals[net] = self.shape.inputs.build(builder, fields, net - 1)
        builder.stage = Stage.LOGIC
        for net in network.in_order().tolist():
            operands = [literals[pin] for pin in network.pins[net].tolist()]
            literals[net] = builder.table(int(network.tables[net]), operands)
        taps = [literals[tap] for tap in network.taps().tolist()]
        outputs = self._outputs(builder, taps)
        if self.least_lead is not None:
            reject = self.tally.build_lead_under(
                builder, taps, self.shape.goal.arity, self.least_lead
            )
            outputs.insert((self.shape.classes - 1).bit_length(), reject)
        return outputs

    @cached_property
    def decoder(self) -> Netlist:
        """The counters and all after them, with an input for each tap."""
        builder = Builder(len(self.tally.classes))
        taps = [builder.input(index) for index in range(builder.inputs)]
        return builder.finish(self._outputs(builder, taps))

    @cached_property
    def size(self) -> int:
        """What Yosys is likely to count."""
        network, goal = self.network, self.shape.goal
        live = (network.holds > 0) & (network.tap_classes < 0)
        size = network.costs[live].sum()
        if goal.unit != "ands":
            size += len(self.decoder)
            growth = _MORE_PER_DOUBLING * math.log2(max(1, size / 600)) * (goal.arity > 2)
            return round((_MAPPED_PER_TABLE[goal.arity] + growth) * size)
        tables = network.tables[live] & np.uint64(0b1111)
        xors = np.isin(tables, (XOR, XOR ^ 0b1111)).sum()
        return round(size + 2 * xors) + gates_of(self.decoder, counts_ands=True)

    @property
    def depth(self) -> int:
        return int(self.network.levels[self.network.taps()].max(initial=1)) - 1 + self.decoder.depth

    def _outputs(self, builder: Builder, taps: list[int]) -> list[int]:
        answer, margin = self.tally.build(builder, taps, self.shape.goal.arity)
        return answer + margin * self.shape.has_score
