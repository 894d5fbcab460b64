"""What a circuit's size is counted in, and what it must stay within."""

from dataclasses import dataclass
from typing import Literal

from learnsynth.targets.target import TARGETS, Target

Unit = Literal["gates", "ands", "luts"]
UNIT_NAMES = {"gates": "gates", "ands": "ANDs", "luts": "LUTs"}


@dataclass(frozen=True)
class Goal:
    """`limit` is in `unit`. `max_depth` is in levels of LUTs if the unit is LUTs, else of gates."""

    unit: Unit = "gates"
    target: Target = TARGETS["generic"]
    limit: int | None = None
    max_depth: int | None = None

    @property
    def is_bounded(self) -> bool:
        return self.limit is not None or self.max_depth is not None

    @property
    def arity(self) -> int:
        """The inputs of one unit of size."""
        return self.target.lut_inputs if self.unit == "luts" else 2

    @property
    def counted_on(self) -> str:
        """The target whose synthesis gives the size."""
        return self.target.name if self.unit == "luts" else "generic"
