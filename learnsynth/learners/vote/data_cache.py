"""What the trainings on one set of rows share: tests, packed rows and the teacher's answers."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from learnsynth._utils.bits import to_blocks
from learnsynth._utils.seeds import stream
from learnsynth.data.input_spec import Image
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Problem
from learnsynth.learners.vote.classifier import Shape
from learnsynth.learners.vote.inputs import Inputs
from learnsynth.learners.vote.sampler import Pool, Supply, Warped
from learnsynth.learners.vote.teacher import MOST_TAUGHT, Teacher, choose_members

Made = TypeVar("Made")

_WORDS_AT_A_TIME = 256


class Course:
    """Each part is made when a training first asks for it. Threads may ask."""

    def __init__(self, problem: Problem, rows: Rows, first: "Course | None" = None) -> None:
        self.problem, self._rows, spec = problem, rows, problem.schema.inputs
        self.canvas = spec if isinstance(spec, Image) and spec.is_warpable else None
        # Rows come sorted by label, and are drawn 64 at a time.
        self._order = stream(problem.seed, "course").permutation(len(rows))
        self._first = first or self
        self._made: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def on(self, rows: Rows) -> "Course":
        """For other rows, with the choices that were made on these."""
        # Large, quick to make again, and now seldom needed.
        self._made.pop("blocks", None)
        return Course(self.problem, rows, self._first)

    def shape(self, *, coarse: bool) -> Shape:
        def make() -> Shape:
            problem = self.problem
            inputs = Inputs.choose(problem.bank, problem.train, problem.goal.arity, coarse=coarse)
            positive = 1 if problem.classes == 2 and problem.positive is None else problem.positive
            return Shape(inputs, problem.classes, problem.goal, positive, problem.options.score)

        return self._first._once(("shape", coarse), make)

    def supply(self, augment: float, *, coarse: bool) -> Supply:
        rows, order, classes = self._rows, self._order, self.problem.classes
        inputs = self.shape(coarse=coarse).inputs
        if augment and self.canvas:
            fields = np.arange(rows.values.shape[1])
            blocks = self._once(
                "blocks",
                lambda: self._by_word(lambda values: to_blocks(inputs.clipped(values), fields)),
            )
            labels, weights = rows.labels[order], rows.weights[order]
            return Warped(inputs, blocks, labels, weights, classes, self.canvas, augment)

        def make() -> Pool:
            if not augment:
                tests = self._by_word(inputs.pack)
                return Pool(tests, rows.labels[order], rows.weights[order], classes)
            made = self._once("made rows", self._teacher().make_rows)
            weights = np.ones(len(made.values))
            return Pool(inputs.pack(made.values), made.targets(augment), weights, classes)

        return self._once(("pool", augment, coarse), make)

    def _by_word(self, pack: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`pack` of the shuffled rows, with no copy of them all on the way."""
        values, words = self._rows.values, -(-len(self._order) // 64)
        empty = pack(values[:0])
        packed = np.empty((words, *empty.shape[1:]), empty.dtype)
        for start in range(0, words, _WORDS_AT_A_TIME):
            chosen = self._order[64 * start : 64 * (start + _WORDS_AT_A_TIME)]
            packed[start : start + _WORDS_AT_A_TIME] = pack(values[chosen])
        return packed

    def _teacher(self) -> Teacher:
        def make() -> Teacher:
            rows = self._rows[self._order[:MOST_TAUGHT]]
            if self._first is self:
                return choose_members(self.problem, rows)
            return Teacher.fit(self.problem, rows, list(self._first._teacher().members))

        return self._once("teacher", make)

    def _once(self, key: Any, make: Callable[[], Made]) -> Made:
        with self._lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]
