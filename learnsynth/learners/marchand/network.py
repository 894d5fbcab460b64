"""The hidden units and the output unit: a model of one bit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.bits.packing import pack
from learnsynth.learners.bitmodel import BitModel
from learnsynth.learners.marchand.perceptron import converge, keys_of
from learnsynth.learners.marchand.units import Unit, separating
from learnsynth.learners.tree import BitProblem
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage

_MOST_OUTPUT_UPDATES = 200_000


@dataclass(frozen=True)
class Recipe:
    """How a network was made. `tolerance` is 0 for the published search.

    `thinning`, if any, is the most weights of a unit and the tolerance of its new threshold.
    """

    tolerance: float
    by_perceptron: bool
    thinning: tuple[int, float] | None = None


@dataclass(frozen=True, eq=False)
class Network(BitModel):
    """The first unit that fires gives its side, and `rest` is the answer if none does."""

    bit: BitProblem
    recipe: Recipe
    units: tuple[Unit, ...]
    rest: int
    train_errors: float
    valid_errors: float

    @cached_property
    def tests(self) -> list[int]:
        return sorted({test for unit in self.units for test in unit.inputs.tolist()})

    @cached_property
    def gates(self) -> int:
        comparators = int(self.bit.bank.costs[self.tests].sum())
        return comparators + sum(unit.gates + 1 for unit in self.units)

    @cached_property
    def depth(self) -> int:
        comparators = int(self.bit.bank.costs[self.tests].max(initial=0)).bit_length()
        ends = (unit.depth + place for place, unit in enumerate(self.units, 1))
        return comparators + max(ends, default=0)

    @property
    def counts(self) -> dict[str, int]:
        counts = {"hidden_units": len(self.units)}
        if self.recipe.by_perceptron:
            counts["perceptron_outputs"] = int(self.output_unit is not None)
        return counts

    def closed_form(self) -> tuple[np.ndarray, int]:
        """Output weights and bias: each weight outweighs all that come after it."""
        count = len(self.units)
        weights = [(2 * unit.side - 1) << count - place for place, unit in enumerate(self.units)]
        return np.array(weights, np.int64 if count < 62 else object), 2 * self.rest - 1

    @cached_property
    def output_unit(self) -> Unit | None:
        """The perceptron's, taught the closed form's answers on the training rows.

        None if it is not asked for, or does not converge: some chains need exponential weights.
        """
        if not (self.recipe.by_perceptron and self.units):
            return None
        fired = np.unique(self._fired(self.bit.train_tests, len(self.bit.labels)), axis=1)
        answers = self._by_closed_form(fired)
        if answers.all() or not answers.any():
            return None
        signs, weights = np.where(answers, 1, -1), np.zeros(len(fired) + 1, np.int64)
        keys = keys_of(np.zeros_like(signs), signs, np.ones_like(answers))
        rows = np.ascontiguousarray(pack(fired.T).T)
        if converge(rows, signs, keys, weights, _MOST_OUTPUT_UPDATES) < 0:
            return None
        return separating(fired, weights[:-1], answers, 1)

    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        fired = self._fired(tests, rows)
        if self.output_unit is None:
            return self._by_closed_form(fired)
        return self.output_unit.fires(pack(fired).T, rows)

    def build(self, builder: Builder, fields: list[list[int]]) -> int:
        tests = {test: self.bit.bank.build(builder, fields, test) for test in self.tests}
        builder.stage = Stage.LOGIC
        fired = [
            unit.build(builder, [tests[test] for test in unit.inputs.tolist()])
            for unit in self.units
        ]
        if (output := self.output_unit) is not None:
            return output.build(builder, [fired[place] for place in output.inputs.tolist()])
        answer = self.rest
        for unit, fires in zip(reversed(self.units), reversed(fired), strict=True):
            answer = builder.mux(fires, answer, unit.side)
        return answer

    def _fired(self, tests: np.ndarray, rows: int) -> np.ndarray:
        """0/1 (units, rows)."""
        return np.array([unit.fires(tests, rows) for unit in self.units], np.uint8).reshape(
            -1, rows
        )

    def _by_closed_form(self, fired: np.ndarray) -> np.ndarray:
        weights, bias = self.closed_form()
        return weights @ fired.astype(weights.dtype) + bias > 0
