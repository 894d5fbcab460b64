"""A design as it is emitted, with the tools' own counts of it."""

from functools import cached_property

from learnsynth.hardware.design import Design
from learnsynth.hardware.hdl.verilog import to_verilog
from learnsynth.hardware.synthesis import Synthesis, synthesize
from learnsynth.hardware.targets import TARGETS, Goal
from learnsynth.logic.builder import to_gates
from learnsynth.logic.formats import count_ands


class Emitted:
    """Each form is made when it is first asked for, and only once."""

    def __init__(self, design: Design, goal: Goal) -> None:
        self.design, self.goal = design, goal
        self.syntheses: dict[str, Synthesis] = {}
        self._verilog = b""

    @property
    def verilog(self) -> bytes:
        # Not a cached_property, whose lock in Python 3.11 would hold up other threads' designs.
        if not self._verilog:
            self.write_verilog()
        return self._verilog

    def write_verilog(self) -> None:
        """Call it before two threads synthesise, or each would write its own."""
        self._verilog = to_verilog(self.design).encode()

    @cached_property
    def aiger(self) -> bytes:
        return self.design.aiger()

    @property
    def ands(self) -> int:
        return count_ands(self.aiger)

    def synthesis(self, target: str) -> Synthesis:
        if target not in self.syntheses:
            self.syntheses[target] = synthesize(self.verilog, self.design.name, TARGETS[target])
        return self.syntheses[target]

    @property
    def size(self) -> int:
        """In the goal's unit."""
        if self.goal.unit == "ands":
            return self.ands
        return self.synthesis(self.goal.counted_on).figures[self.goal.unit]

    @property
    def depth(self) -> int:
        return self.synthesis(self.goal.counted_on).figures["depth"]

    @property
    def excess_depth(self) -> int:
        return 0 if self.goal.max_depth is None else max(0, self.depth - self.goal.max_depth)

    @property
    def fits(self) -> bool:
        return not self.excess_depth and (self.goal.limit is None or self.size <= self.goal.limit)


class Draft(Emitted):
    """One that no outside tool has seen. Its size is in two-input gates, whatever the goal."""

    @cached_property
    def size(self) -> int:
        return len(to_gates(self.design.netlist))

    @property
    def depth(self) -> int:
        return self.design.netlist.depth
