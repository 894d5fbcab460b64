"""Marchand's sequential learning: add units until the rows that are left are all of one class."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from learnsynth._utils.bits import pack
from learnsynth._utils.seeds import stream
from learnsynth.learners.bitwise import learn_bitwise
from learnsynth.learners.marchand.units import (
    CleanSlicer,
    TolerantSlicer,
    Unit,
    best_threshold,
    converge,
    keys_of,
    separating,
    thinned,
)
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import BitModel, BitProblem, HeldOut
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


# From the labels of the working set and a side to a unit, and the rows that its slice is worth.
Slicer = Callable[[np.ndarray, int], tuple[Unit, float]]

_TOLERANCES = (0.5, 0.25, 0.1, 0.0)
_PATIENCE = 4
# The last few rows of a slice take most of the work, and matter little in a sample.
_SAMPLE_EFFORT = 0.25
# For all attempts together: rows times units.
_RETRY_WORK, _MOST_ATTEMPTS = 1 << 14, 6
_THINNING_TOLERANCES, _THINNING_STEP = (0.5, 0.2), 0.8


def marchand(bit: BitProblem, labels: np.ndarray, slicer: Slicer) -> Iterator[Unit]:
    """Each unit slices off the largest share of one class. A label of -1 marks a row as gone."""
    while (sizes := np.bincount(labels[labels >= 0], minlength=2)).all():
        slices = [slicer(labels, side) for side in range(2)]
        unit, worth = max(slices, key=lambda each: each[1] / sizes[each[0].side])
        if worth <= 0 or not len(unit.inputs):
            return
        yield unit
        labels = np.where(unit.fires(bit.train_tests, len(labels)), -1, labels)


class MarchandLearner:
    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Network]:
        """A network for each new unit, at each tolerance, while the validation rows gain."""
        by_perceptron = problem.options.output_weights == "perceptron"
        if problem.exact:
            fewest = _fewest_units(bit, problem)
            yield from _networks(
                bit, Recipe(0.0, by_perceptron), fewest, bit.valid_tests, bit.valid
            )
            return
        for tolerance in _TOLERANCES:
            recipe = Recipe(tolerance, by_perceptron)
            units = _units(bit, problem, tolerance)
            best, stale = None, 0
            for network in _networks(bit, recipe, units, bit.valid_tests, bit.valid):
                yield network
                is_better = best is None or network.rank < best.rank
                best, stale = (network, 0) if is_better else (best, stale + 1)
                if not network.train_errors + network.valid_errors:
                    return
                if stale >= _PATIENCE * problem.effort or (problem.stop and network.units):
                    break
            if problem.stop:
                return

    def refit(self, bit: BitProblem, problem: Problem, model: Network) -> Network:
        """As many units again, or for a network that made no error, up to twice as many."""
        recipe, most = model.recipe, len(model.units) * (1 if model.train_errors else 2)
        units: Iterable[Unit] = islice(_units(bit, problem, recipe.tolerance), most)
        if recipe.thinning is not None:
            units = _thinned(bit, units, *recipe.thinning)
        networks = _networks(bit, recipe, units, bit.valid_tests, bit.valid)
        return min(networks, key=lambda network: network.train_errors)

    def smaller(self, model: Network, tests: np.ndarray, rows: HeldOut) -> Iterator[Network]:
        """Its first units alone, and those again with ever fewer weights."""
        bit, recipe = model.bit, model.recipe
        yield from _networks(bit, recipe, model.units, tests, rows)
        most = max((len(unit.inputs) for unit in model.units), default=0)
        while most := int(most * _THINNING_STEP):
            for tolerance in _THINNING_TOLERANCES:
                units = _thinned(bit, model.units, most, tolerance)
                thin = replace(recipe, thinning=(most, tolerance))
                yield from _networks(bit, thin, units, tests, rows)


def _fewest_units(bit: BitProblem, problem: Problem) -> list[Unit]:
    """The largest slice is not always the best one, so a small problem is solved several times."""
    best = list(_units(bit, problem, 0.0))
    affordable = problem.effort * _RETRY_WORK // (1 + len(best) * len(bit.labels))
    for attempt in range(1, int(min(affordable, problem.effort * _MOST_ATTEMPTS))):
        if problem.stop or len(best) <= 2:
            break
        best = min(best, list(islice(_units(bit, problem, 0.0, attempt), len(best))), key=len)
    return best


def _units(bit: BitProblem, problem: Problem, tolerance: float, attempt: int = 0) -> Iterator[Unit]:
    if tolerance:
        return marchand(bit, bit.labels, TolerantSlicer(bit.train_tests, tolerance, problem.stop))
    generator = stream(problem.seed, "marchand", attempt)
    effort = problem.effort * (1 if problem.exact else _SAMPLE_EFFORT)
    slicer = CleanSlicer.of(bit.train_tests, len(bit.labels), effort, problem.stop, generator)
    return marchand(bit, slicer.consistent(bit.labels), slicer)


def _thinned(bit: BitProblem, units: Iterable[Unit], most: int, tolerance: float) -> Iterator[Unit]:
    """Each gets a new threshold, on the rows that those before it leave."""
    working, rows = bit.labels >= 0, len(bit.labels)
    for unit in units:
        if not working.any():
            return
        thin = thinned(unit, most, bit.train_tests, rows)
        sums = thin.sums(bit.train_tests, rows)
        threshold, worth = best_threshold(
            sums[working], bit.labels[working] == unit.side, tolerance
        )
        if worth > 0:
            yield replace(thin, threshold=threshold)
            working &= sums < threshold


def _networks(
    bit: BitProblem, recipe: Recipe, units: Iterable[Unit], tests: np.ndarray, rows: HeldOut
) -> Iterator[Network]:
    """With no unit, and then with each further one. `tests` are those of the judging `rows`."""
    taken: list[Unit] = []
    # The side of the first unit that fires on each row, or -1.
    decided, judged = np.full(len(bit.labels), -1), np.full(len(rows), -1)

    def network() -> Network:
        left = bit.labels[decided < 0]
        rest = int((left == 1).sum() > (left == 0).sum())
        needed = list(taken)
        while needed and needed[-1].side == rest:
            needed.pop()
        train_errors = (np.where(decided < 0, rest, decided) == 1 - bit.labels).sum()
        valid_errors = rows.errors(np.where(judged < 0, rest, judged))
        return Network(bit, recipe, tuple(needed), rest, float(train_errors), valid_errors)

    yield network()
    for unit in units:
        taken.append(unit)
        for sides, columns in ((decided, bit.train_tests), (judged, tests)):
            sides[(sides < 0) & unit.fires(columns, len(sides))] = unit.side
        yield network()


learn_marchand = partial(learn_bitwise, MarchandLearner())
