"""From a choice of wrapper to its component."""

import math

from learnsynth.base.errors import InputError
from learnsynth.design.design import Design
from learnsynth.hdl.axi import AxiStream
from learnsynth.hdl.choices import MAX_STAGES, Wrapper
from learnsynth.hdl.circuit import MAX_PORT_BITS
from learnsynth.hdl.interface import Interface, beats_of, filter_window
from learnsynth.hdl.pipeline import Core, Ported, Wrapped
from learnsynth.hdl.pixels import PixelStream
from learnsynth.hdl.stream import Stream
from learnsynth.logic.lowering import to_gates
from learnsynth.logic.netlist import Netlist
from learnsynth.targets.target import Target


def in_levels(netlist: Netlist, target: Target) -> Netlist:
    """The same function in the target's LUTs or gates, so that equal depths are equal delays."""
    if not target.lut_inputs:
        return to_gates(netlist)
    # It loads Numba, which exports with no pipeline do without.
    from learnsynth.minimize.restructure import restructure

    return restructure(netlist, f"lut{target.lut_inputs}.abc")


def stages_for(depth: int, mhz: float, level_ns: float) -> int:
    """Estimate the stages for `depth` LUT levels at `mhz`. A register costs about one level."""
    levels = math.floor(1000 / mhz / level_ns) - 1
    stages = max(1, -(-depth // levels)) if levels > 0 else math.inf
    if stages > MAX_STAGES:
        fastest = estimated_mhz(depth, MAX_STAGES, level_ns)
        raise InputError(
            f"--clock: no pipeline reaches {mhz:g} MHz here; ask for {fastest:g} or less"
        )
    return int(stages)


def estimated_mhz(depth: int, stages: int, level_ns: float) -> float:
    return math.floor(10_000 / (level_ns * (max(1, -(-depth // stages)) + 1))) / 10


def wrapped(design: Design, netlist: Netlist, wrapper: Wrapper, interface: Interface) -> Wrapped:
    """`netlist` is the design's function, in the form that is to be cut."""
    if (widest := max(port.width for port in interface.inputs)) > MAX_PORT_BITS:
        raise InputError(
            f"an input has {widest:,} bits, more than an Amaranth port can hold; "
            "--wrapper axi takes a row in parts"
        )
    core = Core(netlist, wrapper.stages)
    match wrapper.kind:
        case "stream":
            return Stream(interface, core)
        case "axi":
            signed = wrapper.sign_extended and design.ports[-1].signed
            return AxiStream(interface, core, beats_of(design, wrapper.axi_width)[0], signed)
        case "pixels":
            return PixelStream(interface, core, filter_window(design), wrapper.image_size)
        case "fields":
            return Ported(interface, core, [f.position for f in design.schema.encoding.layout])
    return Ported(interface, core, [0])
