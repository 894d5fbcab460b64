"""What a circuit's size is counted in."""

from dataclasses import dataclass
from typing import Literal

from learnsynth.targets.target import TARGETS, Target

Unit = Literal["gates", "ands", "luts"]


@dataclass(frozen=True)
class Goal:
    unit: Unit = "gates"
    target: Target = TARGETS["generic"]

    @property
    def counted_on(self) -> str:
        """The target whose synthesis gives the size."""
        return self.target.name if self.unit == "luts" else "generic"
