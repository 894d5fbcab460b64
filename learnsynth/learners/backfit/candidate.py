"""`backfit`: grow a sum of tables size by size, and anneal it at the size that is wanted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.data.rows import Rows
from learnsynth.learners.backfit.lesson import Lesson
from learnsynth.learners.backfit.search import Search
from learnsynth.learners.backfit.table_sum import TableSum
from learnsynth.learners.backfit.teacher import Teacher
from learnsynth.learners.backfit.tuning import Tuned
from learnsynth.learners.distillation.augmentation import drawn_by_weight
from learnsynth.learners.problem import Problem
from learnsynth.logic.builder import Builder


def learn_backfit(problem: Problem) -> Iterator["Backfit"]:
    for candidate in _grown(Teacher.of(problem), problem.goal.limit or math.inf):
        yield candidate
    if problem.goal.limit is not None or problem.valid is problem.train:
        yield candidate.finished(problem.goal.limit)


@dataclass(frozen=True)
class Backfit:
    """`loss` and `price` are those of its search, and `smaller` the sizes that it grew through."""

    teacher: Teacher
    lesson: Lesson
    model: TableSum
    loss: float
    price: float
    smaller: Sequence["Backfit"] = ()

    @property
    def size(self) -> int:
        return self.model.size

    def predict(self, values: np.ndarray) -> np.ndarray:
        return self.model.predict(values)

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        return self.model.build(builder, fields)

    def refit(self, rows: Rows) -> "Backfit":
        teacher = self.teacher.refit(rows)
        *_, grown = _grown(teacher, self.size)
        depth = teacher.problem.goal.max_depth and self.model.depth
        return grown.annealed(self.size, depth, Tuned.sweeps)

    def resize(self, size: int, depth: int | None = None) -> "Backfit":
        if size == self.size and self.model.depth <= (depth or math.inf):
            return self
        front = self.pareto_front()
        shallow = [each for each in front if each.model.depth <= (depth or math.inf)] or front[:1]
        if shallow[-1] is not self:
            size = min(size, round(shallow[-1].size * Tuned.growth))
        start = next((each for each in shallow if each.size >= size), shallow[-1])
        return start.annealed(size, depth, Tuned.resize_sweeps)

    def pareto_front(self, most: float = math.inf) -> Sequence["Backfit"]:
        return [*(each for each in self.smaller if each.size < self.size), self]

    def finished(self, limit: int | None) -> "Backfit":
        """It fills the budget, unless it stopped well short of that as more would not help."""
        if self.teacher.problem.exact:
            return self
        size = limit if limit and limit < self.size * Tuned.growth else self.size
        return self.annealed(size, None, Tuned.sweeps)

    def annealed(self, size: int, depth: int | None, sweeps: int) -> "Backfit":
        """The last state within the size and the depth, or else a smaller size that is."""
        problem, student = self.teacher.problem, _Student(self)
        sweeps = max(2, round(sweeps * problem.effort / max(1, student.work(size)) ** 0.5))
        found = [*self.pareto_front()]
        for left in range(sweeps)[::-1]:
            if problem.stop:
                break
            heat = left / sweeps
            # Tables that are grown beyond the size compete with the old ones as it shrinks back.
            student.sweep(size * (1 + Tuned.overshoot * max(0, 1.5 * heat - 0.5)), heat)
            if left == sweeps // 4 or (depth is not None and heat < 0.3):
                found.append(student.snapshot(self.smaller))
        for cut in range(Tuned.last_cuts):
            student.sweep(size * (1 - 0.004 * cut**2), is_last=True)
            found.append(student.snapshot(self.smaller))
            if found[-1].size <= size:
                break
        fitting = [c for c in found if c.size <= size and c.model.depth <= (depth or math.inf)]
        return (fitting or found[:1])[-1]


class _Student:
    """A search that goes on from a candidate, with sizes in terms of the whole circuit."""

    def __init__(self, start: Backfit) -> None:
        self.start, self.problem, model = start, start.teacher.problem, start.model
        generator = stream(self.problem.seed, "backfit", start.size)
        self.search = Search(
            start.lesson, generator, list(model.tables), np.array(model.biases), start.price
        )
        self._calibrate(model)
        # Where a worst error is to be met: how often each row is drawn, the real ones first.
        self.emphasis = np.ones(len(start.lesson) * self.problem.exact)
        self.emphasis[: len(self.problem.train)] *= max(
            1, len(self.emphasis) / len(self.problem.train)
        )

    def work(self, size: float) -> float:
        return size / Tuned.usual_size[self.problem.goal.arity]

    def sweep(self, size: float, heat: float = 0, *, is_last: bool = False) -> None:
        """The last is on all the rows."""
        search, lesson = self.search, self.start.lesson
        if self.problem.exact:
            self._emphasise()
            count = Tuned.batch_rows * (1 + is_last)
            search.lesson = lesson.on(drawn_by_weight(self.emphasis, count, search.generator))
        rows = Tuned.synthetic_rows if is_last else Tuned.batch_rows
        rewirings = 1 if is_last else Tuned.rewirings
        search.sweep(size / self.ratio, rows, Tuned.temperature * heat, rewirings, not is_last)

    def snapshot(self, smaller: Sequence[Backfit]) -> Backfit:
        model, search = self._model(), self.search
        self._calibrate(model)
        return replace(
            self.start, model=model, loss=search.loss, price=search.price, smaller=smaller
        )

    def _model(self) -> TableSum:
        tables, biases = tuple(self.search.tables), self.search.biases.tolist()
        return replace(self.start.model, tables=tables, biases=biases)

    def _calibrate(self, model: TableSum) -> None:
        self.ratio = (model.size + 1) / (self.search.size + 1)

    def _emphasise(self) -> None:
        """As in Lawson's algorithm for the least worst error: rows gain weight as they err."""
        errors = _errors_over_bound(self.problem, self._model())
        own = self.emphasis[: len(errors)]
        own *= (errors / max(0.8, np.quantile(errors, 0.9))).clip(0.9, 2)
        own.clip(own.mean() / 10, out=own)


def _errors_over_bound(problem: Problem, model: TableSum) -> np.ndarray:
    """Each training row's worst error, in units of the bound or at least of half a step."""
    rows, task = problem.train, problem.regression
    bounds = [max(problem.options.max_error or 0, each.step / 2) for each in task.outputs]
    residuals = task.residuals(model.predict(rows.values), problem.targets[rows.labels])
    return np.abs(residuals / bounds).max(axis=1)


def _grown(teacher: Teacher, limit: float) -> Iterator[Backfit]:
    """From a constant up, until the limit is reached or more logic would not help."""
    problem, lesson = teacher.problem, Lesson.of(teacher)
    goal, biases = problem.goal, [0] * len(lesson.scales)
    model = TableSum(lesson.pins.features, (), biases, lesson.scales, goal)
    loss = float(lesson.weights @ lesson.targets.var(axis=1))
    front = [Backfit(teacher, lesson, model, loss, loss * Tuned.first_price[goal.arity])]
    student, size = _Student(front[0]), float(Tuned.first_size[goal.arity])
    yield front[0]
    while not (problem.stop or _is_enough(front, student.work(size), is_limited=limit < math.inf)):
        for _ in range(Tuned.growth_sweeps):
            student.sweep(min(size, limit), 1)
        front.append(student.snapshot(tuple(front)))
        yield front[-1]
        if size >= limit:
            return
        size *= Tuned.growth


def _is_enough(front: Sequence[Backfit], work: float, *, is_limited: bool) -> bool:
    latest, problem = front[-1], front[-1].teacher.problem
    if latest.model.depth > Tuned.depth_slack * (problem.goal.max_depth or math.inf):
        return True
    if work > Tuned.max_work * problem.effort * (Tuned.budget_work if is_limited else 1):
        return True
    if problem.exact:
        return bool(_errors_over_bound(problem, latest.model).max() <= 1)
    is_pressed = is_limited or problem.options.max_rmse is not None
    tolerance, noise = Tuned.tolerances[is_pressed], latest.lesson.noise
    # With what one doubling of the size has gained.
    earlier = front[-4].loss if len(front) > 8 else math.inf
    return min(latest.loss, earlier - latest.loss) <= tolerance * (noise + latest.loss)
