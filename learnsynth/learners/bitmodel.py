"""What a learner of one bit gives."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from learnsynth.learners.problem import merit
from learnsynth.logic.builder import Builder


class BitModel(ABC):
    train_errors: float
    valid_errors: float

    @cached_property
    @abstractmethod
    def gates(self) -> int:
        """An estimate, with the comparators that it reads."""

    @cached_property
    @abstractmethod
    def depth(self) -> int:
        """An estimate, in levels of gates."""

    @abstractmethod
    def predict(self, tests: np.ndarray, rows: int) -> np.ndarray:
        """The bit for each row, from the bank's packed tests."""

    @abstractmethod
    def build(self, builder: Builder, fields: list[list[int]]) -> int:
        """The literal of the bit."""

    @property
    def counts(self) -> dict[str, int]:
        """Figures for the report, which sums them over the bits."""
        return {}

    @cached_property
    def rank(self) -> tuple[float, float, int]:
        """Lower is better. With no validation error, the data look clean and every row counts."""
        return merit(self.valid_errors, self.gates), self.train_errors, self.gates
