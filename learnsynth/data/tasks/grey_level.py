"""The task of an image filter."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from learnsynth.data.tasks.regression import Output, Regression


@dataclass(frozen=True)
class GreyLevel(Regression):
    """A regression whose word is the level itself. Its values are few, so many are met exactly."""

    has_accuracy = True

    @classmethod
    def of(cls, bits: int, levels: np.ndarray) -> Self:
        return cls((Output("level", bits, spread=float(levels.std()) or 1.0),))

    @property
    def description(self) -> str:
        return f"one of {1 << self.width} grey levels"

    def quality(
        self, answers: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> dict[str, Any]:
        exact = float(np.average(self.losses(answers, targets) == 0, weights=weights))
        return {"accuracy": exact} | super().quality(answers, targets, weights)
