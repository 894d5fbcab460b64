"""Formal proofs, by ABC."""

from string import Template

from learnsynth.data.cover import Cover, cube_texts
from learnsynth.hardware.file_names import VERILOG, cells_name
from learnsynth.hardware.tools.abc import are_equivalent
from learnsynth.hardware.tools.runner import flow, workspace
from learnsynth.hardware.tools.yosys import run_yosys
from learnsynth.logic.builder import Builder
from learnsynth.logic.factoring import cube_literals
from learnsynth.logic.formats import write_aiger
from learnsynth.logic.netlist import FALSE, Netlist


def verilog_equals(
    model: bytes,
    verilog: bytes,
    top: str,
    cell_models: str | bytes | None = None,
    file_name: str = VERILOG,
) -> bool:
    """Whether Verilog is the function of the AIGER `model`.

    For a mapped netlist, `cell_models` is Verilog, or the name of a file that Yosys has.
    """
    files = {file_name: verilog}
    script = f"read_verilog {file_name}\n"
    if isinstance(cell_models, bytes):
        files[cells_name("asic")], cell_models = cell_models, cells_name("asic")
    if cell_models:
        script += f"read_verilog -defer {cell_models}\n"
    with workspace(files) as folder:
        run_yosys(script + Template(flow("to_aiger.ys")).safe_substitute(top=top), folder)
        return are_equivalent(model, (folder / "circuit.aig").read_bytes(), by_name=True)


def meets_specification(netlist: Netlist, cover: Cover) -> bool:
    """Whether each output is 1 on its ON set and 0 on its OFF set. Nothing is enumerated."""
    builder = Builder(netlist.inputs)
    inputs = builder.input_literals()
    products = [builder.all(cube_literals(cube, inputs)) for cube in cube_texts(cover.inputs)]
    faults = []
    for output, answer in enumerate(builder.include(netlist)):
        on, off, free = (
            builder.any(products[cube] for cube in cubes) for cubes in cover.cubes(output)
        )
        if "r" not in cover.type:
            off = builder.or_(on, free) ^ 1
        if "f" not in cover.type:
            on = builder.or_(off, free) ^ 1
        faults.append(builder.mux(answer, on, off))
    never = Builder(netlist.inputs).finish([FALSE] * len(faults))
    return are_equivalent(write_aiger(builder.finish(faults)), write_aiger(never))
