"""The output ports in the format that a ports file fixes, whatever was learned."""

from dataclasses import replace

import numpy as np

from learnsynth.data.ports import Ports
from learnsynth.data.tasks import Classification
from learnsynth.hardware.design import SCORE, Design, Port
from learnsynth.logic.arithmetic import add_up, mux_tree, saturated
from learnsynth.logic.builder import Builder
from learnsynth.logic.netlist import Stage


def fit_outputs(design: Design, ports: Ports, positive: int | None) -> Design:
    """Turn the class index into the class code, and the margin into a score of fixed width.

    `positive` is the class that the user named, if any.
    """
    if not isinstance(design.schema.task, Classification):
        return design
    classes = design.schema.classes
    design = _with_codes(design, *ports.answer_port(classes))
    if not (design.has_score and ports.score_width):
        return design
    # Not by the classes that occur: a y that has only a width may get two of them or more.
    may_be_binary = len(ports.class_codes or classes) == 2 or (
        ports.y_width > 0 and not ports.class_codes
    )
    signed = positive is not None or may_be_binary
    return _with_score(design, Port(SCORE, ports.score_width, signed))


def port_scores(design: Design, margins: np.ndarray) -> np.ndarray:
    """The values that port `score` must have for a learner's margins."""
    port = design.ports[-1]
    limit = 1 << port.width - port.signed
    return np.clip(margins if port.signed else np.abs(margins), -limit, limit - 1)


def _with_codes(design: Design, codes: tuple[int, ...], width: int) -> Design:
    """Append the decoder from the class index on `y` to `codes[index]`, in `width` bits."""
    old, *others = design.ports
    if (codes, width) == (design.class_codes, old.width):
        return design
    builder = Builder(design.netlist.inputs)
    outputs = builder.include(design.netlist)
    builder.stage = Stage.DECODER
    index = outputs[: old.width]
    bits = [mux_tree(index, [c >> bit & 1 for c in codes], builder.mux) for bit in range(width)]
    netlist = builder.finish([*bits, *outputs[old.width :]])
    return replace(design, netlist=netlist, ports=(Port("y", width), *others), class_codes=codes)


def _with_score(design: Design, port: Port) -> Design:
    """Extend the last port to the width of `port`, or saturate it there."""
    *others, old = design.ports
    builder = Builder(design.netlist.inputs)
    outputs = builder.include(design.netlist)
    builder.stage = Stage.DECODER
    bits = outputs[-old.width :]
    if old.signed and not port.signed:
        # Between two classes, the winner's lead is the absolute margin.
        bits = add_up(builder, [[builder.xor(bit, bits[-1]) for bit in bits[:-1]], bits[-1:]])
    is_signed = old.signed and port.signed
    reach = 1 << len(bits) - is_signed
    score = saturated(builder, bits, -reach * is_signed, reach - 1, port.width, port.signed)
    netlist = builder.finish([*outputs[: -old.width], *score])
    positive = design.positive if port.signed else None
    return replace(design, netlist=netlist, ports=(*others, port), positive=positive)
