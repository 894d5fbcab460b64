"""The adapter from a learner of one bit to a learner of classes or of many outputs."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Protocol

import numpy as np

from learnsynth.data.rows import Rows
from learnsynth.learners.bank import PackedRows
from learnsynth.learners.codes import OutputCode
from learnsynth.learners.estimates import estimate_size, levels_within
from learnsynth.learners.fronts import allocations, front, prunings, tree_front
from learnsynth.learners.problem import Problem, netlist_of
from learnsynth.learners.tree import BitProblem, HeldOut, Tree
from learnsynth.logic.builder import Builder

# Of the trees' gates, from one rung of a ladder to the next.
_RUNG_RATIO = 2
# A step that helps one bit can harm the decoded answer, so the last few that fit are compared.
_STEPS_COMPARED = 8


class BitLearner(Protocol):
    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Tree]:
        """At least one model, and few after `problem.stop` is true. The best one is kept."""

    def refit(self, bit: BitProblem, problem: Problem, tree: Tree) -> Tree: ...


@dataclass(frozen=True)
class Stock:
    """The trees that were kept for each column of `targets` (labels, bits), to cut others from.

    With classes, `code` decodes the bits. `judges` are the rows that choose among the trees.
    """

    problem: Problem
    learner: BitLearner
    code: OutputCode | None
    targets: np.ndarray
    trees: tuple[tuple[Tree, ...], ...]
    judges: Rows

    @cached_property
    def tests(self) -> np.ndarray:
        return self.problem.bank.pack(self.judges.values)

    @cached_property
    def choices(self) -> list[list[Tree]]:
        """For each bit, every pruning of its trees."""
        judges = self.judges
        weights = judges.weights / judges.weights.mean()
        choices = []
        for column, trees in zip(self.targets.T, self.trees, strict=True):
            rows = HeldOut(column[judges.labels], weights)
            choices.append([each for tree in trees for each in prunings(tree, self.tests, rows)])
        return choices

    @cached_property
    def bit_sets(self) -> list[tuple[int, ...]]:
        """All the bits, and those of each code with a cheaper decoder."""
        everything = tuple(range(len(self.trees)))
        if self.code is None:
            return [everything]
        errors = [min(tree.valid_errors for tree in trees) for trees in self.choices]
        return [*self.code.shorter(np.argsort(errors, kind="stable")), everything]

    def path(self, bits: tuple[int, ...], depth: int | None) -> "Path":
        choices = [self.choices[bit] for bit in bits]
        if depth is not None:
            decoder = 0 if self.code is None else self.code.of_bits(bits).depth
            levels = max(0, levels_within(depth, self.problem.goal) - decoder)
            choices = [[tree for tree in trees if tree.depth <= levels] for trees in choices]
        fronts = [tree_front(trees) for trees in choices]
        return Path(Bitwise(self, bits, tuple(each[0] for each in fronts)), allocations(fronts))


@dataclass(frozen=True)
class Path:
    """The circuits of one code in order of size. Each step gives one bit a larger tree."""

    start: "Bitwise"
    steps: list[tuple[int, Tree]]

    def after(self, steps: int) -> "Bitwise":
        trees = dict(enumerate(self.start.trees)) | dict(self.steps[:steps])
        return replace(self.start, trees=tuple(trees.values()))

    def steps_within(self, most: float, measure: Callable[["Bitwise"], int]) -> int:
        """The most steps after which the measure is at most this, or else 0."""
        places = range(1, len(self.steps) + 1)
        return bisect_right(places, most, key=lambda at: measure(self.after(at)))

    def best_within(self, size: int) -> "Bitwise":
        """The start is a constant, which is within any size."""
        last = self.steps_within(size, lambda each: each.size)
        options = map(self.after, range(max(0, last - _STEPS_COMPARED), last + 1))
        ranked = sorted(options, key=lambda each: each.error)
        return next(each for each in ranked if each.size <= size)

    def rungs(self) -> Iterator["Bitwise"]:
        rung = self.after(len(self.steps))
        yield rung
        while rung.tree_gates:
            most = rung.tree_gates / _RUNG_RATIO
            rung = self.after(self.steps_within(most, lambda each: each.tree_gates))
            yield rung


@dataclass(frozen=True)
class Bitwise:
    """A tree for each of `bits`, which are columns of the stock's targets."""

    stock: Stock
    bits: tuple[int, ...]
    trees: tuple[Tree, ...]

    @cached_property
    def code(self) -> OutputCode | None:
        return None if self.stock.code is None else self.stock.code.of_bits(self.bits)

    @cached_property
    def size(self) -> int:
        # Only the netlist shows which comparators the trees share.
        problem = self.stock.problem
        return estimate_size(netlist_of(self.build, problem.encoding), problem.goal)

    @property
    def tree_gates(self) -> int:
        return sum(tree.gates for tree in self.trees)

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self._answers(self.stock.problem.bank.pack(values), len(values))

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        bits = [tree.build(builder, fields) for tree in self.trees]
        return bits if self.code is None else self.code.build_decoder(builder, bits)

    def refit(self, rows: Rows) -> "Bitwise":
        stock, problem = self.stock, self.stock.problem
        packed = PackedRows.of(problem.bank, rows)
        deepest = max(tree.depth for tree in self.trees)

        def refit_bit(bit: int, tree: Tree) -> Tree:
            if problem.stop:
                return tree
            fitted_to = BitProblem(problem.bank, packed, stock.targets[:, bit])
            refitted = stock.learner.refit(fitted_to, problem, tree)
            may_deepen = problem.goal.max_depth is None
            return refitted if may_deepen or refitted.depth <= deepest else tree

        with ThreadPoolExecutor(problem.jobs) as pool:
            trees = tuple(pool.map(refit_bit, self.bits, self.trees))
        kept = list(stock.trees)
        for bit, tree in zip(self.bits, trees, strict=True):
            kept[bit] += (tree,)
        return Bitwise(replace(stock, trees=tuple(kept), judges=rows), self.bits, trees)

    def resize(self, size: int, depth: int | None = None) -> "Bitwise":
        bit_sets = dict.fromkeys([self.bits, *self.stock.bit_sets])
        options = [self.stock.path(bits, depth).best_within(size) for bits in bit_sets]
        return min(options, key=lambda each: (each.error, each.size))

    def ladder(self) -> Sequence["Bitwise"]:
        depth = self.stock.problem.goal.max_depth
        paths = [self.stock.path(bits, depth) for bits in self.stock.bit_sets]
        rungs = [rung for path in paths for rung in path.rungs()]
        best = front(rungs, lambda each: (each.size, each.error))
        return sorted([self, *best], key=lambda each: each.size)

    @cached_property
    def error(self) -> float:
        """The weighted share of the stock's judges that it gets wrong."""
        stock = self.stock
        answers = self._answers(stock.tests, len(stock.judges))
        return 1 - stock.problem.accuracy(answers, stock.judges)

    def _answers(self, tests: np.ndarray, rows: int) -> np.ndarray:
        bits = np.stack([tree.predict(tests, rows) for tree in self.trees], axis=1)
        return bits.astype(np.uint8) if self.code is None else self.code.decode(bits)


def learn_bitwise(learner: BitLearner, problem: Problem) -> Iterator[Bitwise]:
    """The bits take turns, a step each, so that all are equally far on when time runs out."""
    if problem.patterns is None:
        code = OutputCode.named(problem.code, problem.classes)
        targets = code.words
    else:
        code, targets = None, problem.patterns
    searches = {
        index: learner.learn(BitProblem(problem.bank, problem.packed, column), problem)
        for index, column in enumerate(targets.T)
    }
    best: dict[int, Tree] = {}
    kept: list[list[Tree]] = [[] for _ in searches]
    with ThreadPoolExecutor(problem.jobs) as pool:
        each = pool.map if len(searches) > 1 and problem.jobs > 1 else map
        for step in count(1):
            trees = each(lambda search: next(search, None), list(searches.values()))
            for index, tree in zip(list(searches), trees, strict=True):
                if tree is None:
                    del searches[index]
                elif index not in best or tree.rank < best[index].rank:
                    # Early trees have cheaper features, so they prune to better small ones. As
                    # steps go on, fewer are kept.
                    if index in best and len(kept[index]) < 2 * step.bit_length():
                        kept[index].append(best[index])
                    best[index] = tree
            stocked = tuple((*kept[index], tree) for index, tree in best.items())
            stock = Stock(problem, learner, code, targets, stocked, problem.valid)
            yield Bitwise(stock, tuple(best), tuple(best.values()))
            if not searches:
                return
