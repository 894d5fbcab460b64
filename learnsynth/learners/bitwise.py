"""The adapter from a learner of one bit to a learner of classes or of many outputs."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, takewhile
from typing import Any, Protocol, TypeVar

import numpy as np

from learnsynth.data.rows import Rows, in_batches
from learnsynth.data.tasks import Classification
from learnsynth.learners.features import PackedRows
from learnsynth.learners.output_codes import OutputCode
from learnsynth.learners.pareto import allocations, front, model_front
from learnsynth.learners.problem import Problem, netlist_of
from learnsynth.learners.size_estimates import estimate_size, levels_within
from learnsynth.learners.tree import BitModel, BitProblem, HeldOut
from learnsynth.logic.builder import Builder

# Of the models' gates, from one rung of a ladder to the next.
_RUNG_RATIO = 2
# A step that helps one bit can harm the decoded answer, so the last few that fit are compared.
_STEPS_COMPARED = 8

Model = TypeVar("Model", bound=BitModel)


class BitLearner(Protocol[Model]):
    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Model]:
        """At least one model, and few after `problem.stop` is true. The best one is kept."""

    def refit(self, bit: BitProblem, problem: Problem, model: Model) -> Model: ...

    def smaller(self, model: Model, tests: np.ndarray, rows: HeldOut) -> Iterator[Model]:
        """The model and what can be cut from it, down to a constant.

        Their `valid_errors` are those on `rows`, whose packed bank tests are `tests`.
        """


@dataclass(frozen=True)
class Stock:
    """The models that were kept for each column of `targets` (labels, bits), to cut others from.

    With classes, `code` decodes the bits. `judges` are the rows that choose among the models.
    """

    problem: Problem
    learner: BitLearner[Any]
    code: OutputCode | None
    targets: np.ndarray
    models: tuple[tuple[BitModel, ...], ...]
    judges: Rows

    @cached_property
    def tests(self) -> np.ndarray:
        return self.problem.bank.pack(self.judges.values)

    @cached_property
    def choices(self) -> list[list[BitModel]]:
        """For each bit, all that can be cut from its models."""
        judges = self.judges
        weights = judges.weights / judges.weights.mean()
        choices = []
        for column, models in zip(self.targets.T, self.models, strict=True):
            rows = HeldOut(column[judges.labels], weights)
            cuts = (self.learner.smaller(model, self.tests, rows) for model in models)
            choices.append(list(chain.from_iterable(cuts)))
        return choices

    @cached_property
    def bit_sets(self) -> list[tuple[int, ...]]:
        """All the bits, and those of each code with a cheaper decoder."""
        everything = tuple(range(len(self.models)))
        if self.code is None:
            return [everything]
        errors = [min(model.valid_errors for model in models) for models in self.choices]
        shorter = self.code.shorter(np.argsort(errors, kind="stable"))
        # Where codewords differ in one bit, a wrong bit gives another codeword and raises no doubt.
        return [*shorter[self.problem.options.reject_rate is not None :], everything]

    def path(self, bits: tuple[int, ...], depth: int | None) -> "Path":
        choices = [self.choices[bit] for bit in bits]
        if depth is not None:
            decoder = 0 if self.code is None else self.code.of_bits(bits).depth
            levels = max(0, levels_within(depth, self.problem.goal) - decoder)
            choices = [[model for model in models if model.depth <= levels] for models in choices]
        fronts = [model_front(models) for models in choices]
        return Path(Bitwise(self, bits, tuple(each[0] for each in fronts)), allocations(fronts))


@dataclass(frozen=True)
class Path:
    """The circuits of one code in order of size. Each step gives one bit a larger model."""

    start: "Bitwise"
    steps: list[tuple[int, BitModel]]

    def after(self, steps: int) -> "Bitwise":
        models = dict(enumerate(self.start.models)) | dict(self.steps[:steps])
        return replace(self.start, models=tuple(models.values()))

    def steps_within(self, most: float, measure: Callable[["Bitwise"], int]) -> int:
        """The most steps after which the measure is at most this, or else 0."""
        # A large circuit takes long to measure, so the search comes from below.
        low, high = 0, 8
        while high < len(self.steps) and measure(self.after(high)) <= most:
            low, high = high, 2 * high
        places = range(low + 1, min(high, len(self.steps)) + 1)
        return low + bisect_right(places, most, key=lambda at: measure(self.after(at)))

    def best_within(self, size: int) -> "Bitwise":
        """Or else the start, whose decoder may have gates even though its models have none."""
        last = self.steps_within(size, lambda each: each.size)
        options = map(self.after, range(max(0, last - _STEPS_COMPARED), last + 1))
        ranked = sorted(options, key=lambda each: each.error)
        return next((each for each in ranked if each.size <= size), self.start)

    def rungs(self) -> Iterator["Bitwise"]:
        rung = self.after(len(self.steps))
        yield rung
        while rung.model_gates:
            most = rung.model_gates / _RUNG_RATIO
            rung = self.after(self.steps_within(most, lambda each: each.model_gates))
            yield rung


@dataclass(frozen=True)
class Bitwise:
    """A model for each of `bits`, which are columns of the stock's targets.

    With `doubt_limit`, it rejects rows that are further than that from every codeword.
    """

    stock: Stock
    bits: tuple[int, ...]
    models: tuple[BitModel, ...]
    doubt_limit: int | None = None

    @cached_property
    def code(self) -> OutputCode | None:
        return None if self.stock.code is None else self.stock.code.of_bits(self.bits)

    @cached_property
    def size(self) -> int:
        # Only the netlist shows which comparators the models share.
        problem = self.stock.problem
        return estimate_size(netlist_of(self.build, problem.encoding), problem.goal)

    @property
    def model_gates(self) -> int:
        return sum(model.gates for model in self.models)

    @property
    def counts(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for model in self.models:
            totals.update(model.counts)
        return dict(totals)

    def predict(self, values: np.ndarray) -> np.ndarray:
        pack = self.stock.problem.bank.pack
        return in_batches(lambda batch: self._answers(pack(batch), len(batch)), values)

    def doubts(self, values: np.ndarray) -> np.ndarray:
        assert self.code is not None
        pack, distances = self.stock.problem.bank.pack, self.code.distances
        return in_batches(lambda batch: distances(self._bits(pack(batch), len(batch))), values)

    def rejecting(self, limit: int) -> "Bitwise":
        return replace(self, doubt_limit=limit)

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        bits = [model.build(builder, fields) for model in self.models]
        if self.code is None:
            return bits
        answer = self.code.build_decoder(builder, bits)
        if self.doubt_limit is None:
            return answer
        return [*answer, self.code.build_further_than(builder, bits, self.doubt_limit)]

    def refit(self, rows: Rows) -> "Bitwise":
        stock, problem = self.stock, self.stock.problem
        packed = PackedRows.of(problem.bank, rows)
        deepest = max(model.depth for model in self.models)

        def refit_bit(bit: int, model: BitModel) -> BitModel:
            if problem.stop:
                return model
            fitted_to = BitProblem(problem.bank, packed, stock.targets[:, bit])
            refitted = stock.learner.refit(fitted_to, problem, model)
            may_deepen = problem.goal.max_depth is None
            return refitted if may_deepen or refitted.depth <= deepest else model

        with ThreadPoolExecutor(problem.jobs) as pool:
            models = tuple(pool.map(refit_bit, self.bits, self.models))
        kept = list(stock.models)
        for bit, model in zip(self.bits, models, strict=True):
            kept[bit] += (model,)
        return Bitwise(replace(stock, models=tuple(kept), judges=rows), self.bits, models)

    def resize(self, size: int, depth: int | None = None) -> "Bitwise":
        bit_sets = dict.fromkeys([self.bits, *self.stock.bit_sets])
        options = [self.stock.path(bits, depth).best_within(size) for bits in bit_sets]
        return min(options, key=lambda each: (max(size, each.size), each.error, each.size))

    def ladder(self, most: float = math.inf) -> Sequence["Bitwise"]:
        depth = self.stock.problem.goal.max_depth
        paths = [reversed([*self.stock.path(bits, depth).rungs()]) for bits in self.stock.bit_sets]
        rungs = [rung for path in paths for rung in takewhile(lambda each: each.size <= most, path)]
        best = front(rungs, lambda each: (each.size, each.error))
        return sorted([self, *best], key=lambda each: each.size)

    @cached_property
    def error(self) -> float:
        """The weighted share of the stock's judges that it gets wrong."""
        stock = self.stock
        answers = self._answers(stock.tests, len(stock.judges))
        return 1 - stock.problem.accuracy(answers, stock.judges)

    def _bits(self, tests: np.ndarray, rows: int) -> np.ndarray:
        return np.stack([model.predict(tests, rows) for model in self.models], axis=1)

    def _answers(self, tests: np.ndarray, rows: int) -> np.ndarray:
        bits = self._bits(tests, rows)
        return bits.astype(np.uint8) if self.code is None else self.code.decode(bits)


def learn_bitwise(learner: BitLearner[Any], problem: Problem) -> Iterator[Bitwise]:
    """The bits take turns, a step each, so that all are equally far on when time runs out."""
    if isinstance(problem.schema.task, Classification):
        code = OutputCode.named(problem.options.code, problem.classes)
        targets = code.words
    else:
        code, targets = None, problem.targets
    searches = {
        index: learner.learn(BitProblem(problem.bank, problem.packed, column), problem)
        for index, column in enumerate(targets.T)
    }
    best: dict[int, BitModel] = {}
    kept: list[list[BitModel]] = [[] for _ in searches]
    with ThreadPoolExecutor(problem.jobs) as pool:
        each = pool.map if len(searches) > 1 and problem.jobs > 1 else map
        for step in count(1):
            models = each(lambda search: next(search, None), list(searches.values()))
            for index, model in zip(list(searches), models, strict=True):
                if model is None:
                    del searches[index]
                elif index not in best or model.rank < best[index].rank:
                    # Early models have cheaper features, so they cut to better small ones. As
                    # steps go on, fewer are kept.
                    if index in best and len(kept[index]) < 2 * step.bit_length():
                        kept[index].append(best[index])
                    best[index] = model
            stocked = tuple((*kept[index], model) for index, model in best.items())
            stock = Stock(problem, learner, code, targets, stocked, problem.valid)
            yield Bitwise(stock, tuple(best), tuple(best.values()))
            if not searches:
                return
