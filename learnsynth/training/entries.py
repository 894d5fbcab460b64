"""A learner's candidate in the race, and how two of them compare on the validation rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from learnsynth.learners.problem import SIGNIFICANT, Candidate, Constant, Problem

# The further standard errors that a flattered entry needs to be clearly better than chance.
_FLATTERY = 1.0


@dataclass(frozen=True)
class Entry:
    """A learner's candidate. `wanted` is the size that it came to, before any cut to the goal."""

    problem: Problem
    learner: str
    candidate: Candidate
    wanted: int

    @classmethod
    def majority(cls, problem: Problem) -> "Entry":
        return cls(problem, "constant", Constant(problem, problem.train), 0)

    @cached_property
    def right(self) -> np.ndarray:
        """Whether it gets each validation row right."""
        return self.problem.right_on_valid(self.candidate)

    @property
    def size(self) -> int:
        return self.candidate.size

    @property
    def validation_accuracy(self) -> float:
        return float(np.average(self.right, weights=self.problem.valid.weights))

    @property
    def errors(self) -> float:
        """On the validation rows, with their weights scaled to a mean of 1."""
        return (1 - self.validation_accuracy) * len(self.right)

    @property
    def is_flattered(self) -> bool:
        """Whether its learner chose among many rounds and prunings on the validation rows."""
        return self.learner not in ("vote", "graft", "constant")

    @property
    def has_learned(self) -> bool:
        """Whether it clearly beats the most common answer."""
        return self.beats(Entry.majority(self.problem), SIGNIFICANT + _FLATTERY * self.is_flattered)

    def noise(self, other: "Entry") -> float:
        return self.problem.noise(self.right, other.right)

    def beats(self, other: "Entry", standard_errors: float) -> bool:
        return self.problem.leads(self.right, other.right, standard_errors)

    def with_candidate(self, candidate: Candidate) -> "Entry":
        if candidate is self.candidate:
            return self
        return Entry(self.problem, self.learner, candidate, candidate.size)
