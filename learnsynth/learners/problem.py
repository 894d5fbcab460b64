"""What every learner takes, and what it gives."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth.data.encoding import Encoding
from learnsynth.data.labels import are_right
from learnsynth.data.rows import Rows
from learnsynth.hardware.targets import Goal
from learnsynth.learners.features import FeatureBank, PackedRows
from learnsynth.logic.arithmetic import constant
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Netlist

# The standard errors of a clear lead.
SIGNIFICANT = 2.0


@dataclass(frozen=True)
class Problem:
    """Labels index the classes, or with many outputs the rows of `patterns`.

    `patterns` is int8 (patterns, outputs), with -1 where an output is not given. If `valid` is
    `train`, nothing could be held out. `exact` asks for a circuit that fits every row. `augment` is
    None to let the validation rows decide. `score` asks for a margin after `y`; `positive` is the
    class that it speaks for. `rejects` says that a limit on the doubt will be set. With `is_race`,
    the smaller circuit wins a statistical tie.
    """

    encoding: Encoding
    classes: int
    train: Rows
    valid: Rows
    patterns: np.ndarray | None = None
    exact: bool = False
    goal: Goal = field(default_factory=Goal)
    augment: bool | None = None
    score: bool = False
    positive: int | None = None
    rejects: bool = False
    is_race: bool = False
    code: str = "hadamard"
    output_weights: str = "closed-form"
    max_act: int = 12
    max_sup: int = 3
    effort: float = 1.0
    seed: int = 0
    jobs: int = 1
    stop: Stop = field(default_factory=Stop)

    @cached_property
    def bank(self) -> FeatureBank:
        return FeatureBank.choose(self.encoding, self.train, self.exact)

    @cached_property
    def packed(self) -> PackedRows:
        return PackedRows.of(self.bank, self.train, self.valid)

    @property
    def learned_bits(self) -> int:
        """About how many models a learner of one bit must make."""
        return max(1, self.classes - 1 if self.patterns is None else self.patterns.shape[1])

    def right(self, answers: np.ndarray, rows: Rows) -> np.ndarray:
        """Whether each row is wholly right."""
        labels = rows.labels if self.patterns is None else self.patterns[rows.labels]
        return are_right(answers, labels)

    def accuracy(self, answers: np.ndarray, rows: Rows) -> float:
        """The weighted share of rows that are wholly right."""
        return float(np.average(self.right(answers, rows), weights=rows.weights))

    def accuracy_of(self, candidate: "Candidate", rows: Rows) -> float:
        return self.accuracy(candidate.predict(rows.values), rows)

    def right_on_valid(self, candidate: "Candidate") -> np.ndarray:
        return self.right(candidate.predict(self.valid.values), self.valid)

    def noise(self, first: np.ndarray, second: np.ndarray) -> float:
        """The standard error of the difference in accuracy between two of `right_on_valid`."""
        weights = self.valid.weights
        return float(np.linalg.norm(weights[first != second]) / weights.sum())

    def leads(self, first: np.ndarray, second: np.ndarray, standard_errors: float) -> bool:
        lead = np.average(first.astype(int) - second, weights=self.valid.weights)
        return bool(lead > standard_errors * self.noise(first, second))

    def majority_answers(self, rows: Rows) -> np.ndarray:
        """For every row, the answer that weighs most among these rows."""
        labels = np.full(len(rows), np.bincount(rows.labels, rows.weights).argmax())
        return labels if self.patterns is None else self.patterns[labels] > 0


def merit(errors: float, size: float) -> float:
    """Lower is better. Twice the logic must save errors beyond a share of their own noise."""
    return errors + 0.15 * math.sqrt(errors) * math.log2(1 + size)


class Candidate(Protocol):
    @property
    def size(self) -> int:
        """An estimate of the whole circuit, in the goal's unit."""

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Class indices (rows,) or output bits (rows, outputs), found without any netlist."""

    def build(self, builder: Builder, fields: list[list[int]]) -> list[int]:
        """The literals of `y`, given the literals of each field, lowest bit first."""

    def refit(self, rows: Rows) -> "Candidate":
        """The last fit, on all rows, with the choices that validation rows made."""

    def resize(self, size: int, depth: int | None = None) -> "Candidate":
        """The best whose estimates are within these, or else the smallest; from the same rows."""

    def ladder(self, most: float = math.inf) -> Sequence["Candidate"]:
        """Itself and the sizes that are at hand, smallest first. None over `most` is needed."""


@runtime_checkable
class Scoring(Candidate, Protocol):
    """A candidate with a margin. With `problem.score`, `build` gives its bits after `y`."""

    @property
    def score_port(self) -> tuple[int, bool]:
        """The width of the margin, and whether it is signed."""

    @property
    def settings(self) -> dict[str, Any]:
        """What it chose for itself, for the report."""

    def margins(self, values: np.ndarray) -> np.ndarray:
        """int64 (rows,). Where a class is positive, it is the answer exactly above 0."""

    def shifted(self, votes: int) -> "Scoring":
        """With so many more votes for the positive class."""


@runtime_checkable
class Doubting(Candidate, Protocol):
    """A candidate that can tell how unsure it is."""

    def doubts(self, values: np.ndarray) -> np.ndarray:
        """Integers (rows,): the distance to the nearest codeword, or minus the winning margin."""

    def rejecting(self, limit: int) -> "Doubting":
        """Its `build` gives one more bit right after `y`: 1 where the doubt is over the limit."""


def as_doubting(candidate: Candidate) -> Doubting:
    assert isinstance(candidate, Doubting)
    return candidate


def as_scoring(candidate: Candidate) -> Scoring:
    assert isinstance(candidate, Scoring)
    return candidate


def netlist_of(
    build: Callable[[Builder, list[list[int]]], list[int]], encoding: Encoding
) -> Netlist:
    """`build` is as that of a candidate."""
    builder = Builder(encoding.width)
    fields = [
        [
            # Learners see a signed field with its top bit inverted, which keeps its order.
            builder.input(field.position + place) ^ (field.signed and place == field.width - 1)
            for place in range(field.width)
        ]
        for field in encoding.fields
    ]
    return builder.finish(build(builder, fields))


# Yields better and better candidates, at least one, and ends soon after `problem.stop` is true.
Learner = Callable[[Problem], Iterator[Candidate]]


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
