"""The candidate that gives every row the most common answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Problem
from learnsynth.logic.arithmetic import constant
from learnsynth.logic.builder import Builder


@dataclass(frozen=True)
class Constant:
    """For classes. `rows` are those whose most common class it gives."""

    problem: Problem
    rows: Rows
    size = 0

    @property
    def answer(self) -> int:
        return int(self.problem.majority_answers(self.rows)[0])

    def predict(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), self.answer)

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        return constant(self.answer, (self.problem.classes - 1).bit_length())

    def refit(self, rows: Rows) -> "Constant":
        return Constant(self.problem, rows)

    def resize(self, size: int, depth: int | None = None) -> "Constant":
        return self

    def ladder(self, most: float = math.inf) -> Sequence["Constant"]:
        return [self]
