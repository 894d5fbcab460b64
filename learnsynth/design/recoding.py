"""Port `y` as codes that the user has fixed, in place of the class index."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from learnsynth.design.design import Design, Port
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


def recoded(design: Design, codes: tuple[int, ...], width: int) -> Design:
    """`design` gives the class index. The logic from that to the code is part of the circuit."""
    old, *others = design.ports
    if (codes, width) == (design.class_codes, old.width):
        return design
    builder = Builder(design.netlist.inputs)
    outputs = builder.include(design.netlist)
    builder.stage = Stage.DECODER
    index = outputs[: old.width]
    bits = [_chosen(builder, index, [code >> bit & 1 for code in codes]) for bit in range(width)]
    netlist = builder.finish([*bits, *outputs[old.width :]])
    return replace(design, netlist=netlist, ports=(Port("y", width), *others), class_codes=codes)


def _chosen(builder: Builder, index: Sequence[int], literals: list[int]) -> int:
    """`literals[index]`. An index past the end never occurs, and costs nothing."""
    for select in index:
        pairs = zip_longest(literals[::2], literals[1::2], fillvalue=literals[-1])
        literals = [builder.mux(select, low, high) for low, high in pairs]
    return literals[0]
