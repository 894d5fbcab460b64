"""A design placed and routed in standard cells, and proved: the work of `Model.layout`."""

from learnsynth._utils.errors import InputError, MismatchError, ToolError
from learnsynth._utils.progress import task
from learnsynth.hardware.asic import lay_out
from learnsynth.hardware.design import Design
from learnsynth.hardware.export_options import ROUTING_SECONDS, check_positive
from learnsynth.hardware.targets import METALS, layout_names
from learnsynth.hardware.tools.runner import Deadline
from learnsynth.hardware.verify.proofs import verilog_equals
from learnsynth.report.figures import Figures


class UnroutedError(ToolError):
    """A layout was made, and some of its nets have no wires."""


def layout(
    design: Design, tech: str, *, density: float | None = None, time_limit: float = ROUTING_SECONDS
) -> tuple[Figures, dict[str, bytes]]:
    """The layout's figures and files, even if nets are left unrouted."""
    if tech not in METALS:
        raise InputError(f"--tech: {tech!r} is not one of {', '.join(METALS)}")
    check_positive("--time-limit", time_limit)
    if density is not None and not 0.05 <= density <= 1:
        raise InputError(f"--density must be from 0.05 to 1, not {density}")
    remedy = "raise --time-limit, lower --density, or train a smaller circuit"
    chip = lay_out(design, tech, density, Deadline(time_limit, remedy))
    with task("Proving the routed netlist"):
        if not verilog_equals(design.aiger(), chip.netlist, design.name, chip.cells):
            raise MismatchError("the routed netlist differs from the model; please report this")
    names = layout_names(tech)
    contents = chip.layout, chip.picture, chip.netlist
    return chip.figures | {"proved": True} | names, dict(zip(names.values(), contents, strict=True))


def check_routed(figures: Figures) -> None:
    if figures["failed_nets"]:
        raise UnroutedError(
            f"{figures['failed_nets']:,} nets are not routed at a density of "
            f"{figures['density']:g}; try a lower --density"
        )
