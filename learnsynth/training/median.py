"""The 3 x 3 median filter as a circuit, to set a learned filter against."""

from dataclasses import replace

from learnsynth.hardware.design import Design
from learnsynth.hardware.targets import Goal
from learnsynth.learners.problem import netlist_of
from learnsynth.learners.rank.estimators import Gates, median_of_nine
from learnsynth.logic.builder import Builder
from learnsynth.training.minimizing import minimize
from learnsynth.training.sizing import Emitted


def median_like(design: Design, side: int) -> Emitted:
    """With the ports of a filter on a window of this side, and minimised by ABC as that was."""
    near = range(side // 2 - 1, side // 2 + 2)

    def build(builder: Builder, fields: list[list[int]]) -> list[int]:
        return median_of_nine(Gates(builder), [fields[side * y + x] for y in near for x in near])

    median = replace(design, netlist=netlist_of(build, design.schema.encoding))
    return minimize(Emitted(median, Goal()), lambda netlist: netlist, 1, ["abc"])[0]
