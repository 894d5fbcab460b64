"""The adapter from a learner of one bit to a learner of classes or of many outputs."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from learnsynth.data.rows import Rows
from learnsynth.learners.bank import PackedRows
from learnsynth.learners.codes import OutputCode
from learnsynth.learners.problem import Problem
from learnsynth.learners.tree import BitProblem, Tree
from learnsynth.logic.builder import Builder


class BitLearner(Protocol):
    def learn(self, bit: BitProblem, problem: Problem) -> Iterator[Tree]:
        """At least one model, and few after `problem.stop` is true. The best one is kept."""

    def refit(self, bit: BitProblem, problem: Problem, tree: Tree) -> Tree: ...


@dataclass(frozen=True)
class Bitwise:
    """A tree for each column of `targets` (labels, bits). With classes, `code` decodes them."""

    problem: Problem
    learner: BitLearner
    code: OutputCode | None
    targets: np.ndarray
    trees: tuple[Tree, ...]

    @cached_property
    def size(self) -> int:
        decoder = 0
        if self.code is not None:
            builder = Builder(len(self.trees))
            bits = [builder.input(index) for index in range(len(self.trees))]
            decoder = len(builder.finish(self.code.build_decoder(builder, bits)))
        return decoder + sum(tree.gates for tree in self.trees)

    def predict(self, values: np.ndarray) -> np.ndarray:
        tests = self.problem.bank.pack(values)
        bits = np.stack([tree.predict(tests, len(values)) for tree in self.trees], axis=1)
        return bits.astype(np.uint8) if self.code is None else self.code.decode(bits)

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        bits = [tree.build(builder, fields) for tree in self.trees]
        return bits if self.code is None else self.code.build_decoder(builder, bits)

    def refit(self, rows: Rows) -> "Bitwise":
        problem = self.problem
        packed = PackedRows.of(problem.bank, rows)

        def refit_bit(targets: np.ndarray, tree: Tree) -> Tree:
            if problem.stop:
                return tree
            return self.learner.refit(BitProblem(problem.bank, packed, targets), problem, tree)

        with ThreadPoolExecutor(problem.jobs) as pool:
            return replace(self, trees=tuple(pool.map(refit_bit, self.targets.T, self.trees)))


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
    with ThreadPoolExecutor(problem.jobs) as pool:
        each = pool.map if len(searches) > 1 and problem.jobs > 1 else map
        while searches:
            steps = each(lambda search: next(search, None), list(searches.values()))
            for index, tree in zip(list(searches), steps, strict=True):
                if tree is None:
                    del searches[index]
                elif index not in best or tree.rank < best[index].rank:
                    best[index] = tree
            yield Bitwise(problem, learner, code, targets, tuple(best.values()))
