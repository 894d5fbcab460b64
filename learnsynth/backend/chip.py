"""Standard-cell layout: graywolf places and qrouter routes, with more room until every net fits."""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from learnsynth.backend.drawing import FILLER, draw
from learnsynth.backend.placed import Placed, cell_sizes, read_def
from learnsynth.base.errors import InputError
from learnsynth.base.progress import log, task
from learnsynth.design.design import Design, Port
from learnsynth.hdl.circuit import Circuit
from learnsynth.hdl.templates import render
from learnsynth.hdl.verilog import convert
from learnsynth.targets.technologies import METALS
from learnsynth.tools.abc import abc_script
from learnsynth.tools.optional import require_technology
from learnsynth.tools.runner import failure, flow, workspace
from learnsynth.tools.watching import Deadline
from learnsynth.tools.yosys import run_yosys

_MAX_DENSITY, _MIN_DENSITY, _STEP = 0.85, 0.1, 0.8
_SUPPLIES = {"gnd": "1'b0", "vdd": "1'b1"}


@dataclass(frozen=True)
class Chip:
    """`netlist` is Verilog that was read back from `layout`, and `cells` has its cells' models."""

    figures: dict[str, Any]
    layout: bytes
    picture: bytes
    netlist: bytes
    cells: bytes


class _Congested(Exception):
    """Routing is not coming to an end."""


def lay_out(design: Design, tech: str, density: float | None, deadline: Deadline) -> Chip:
    """`density` is the share of the rows that cells fill. If None, it falls until all routes."""
    library = require_technology(tech)
    if not len(design.netlist.used_inputs):
        raise InputError(
            "this circuit gives one answer for every row, so it has nothing to lay out"
        )
    with task(f"Mapping to {tech}"):
        mapped, models, estimate = _mapped(design, library)
    densities = [density] if density else _densities(estimate["num_cells"], tech)
    for tried in densities:
        try:
            text, failed = _place_and_route(mapped, tech, tried, deadline, tried != densities[-1])
            break
        except _Congested:
            log.info("Nets stay unrouted at a density of %g", tried)
    placed = read_def(text)
    sizes = cell_sizes(next(library.parent.glob("*.lef")).read_text())
    kinds = [cell.kind for cell in placed.cells.values() if cell.kind != FILLER]
    figures = {
        "die_mm2": round(math.prod(placed.size) / 1e6, 6),
        "die_um": [round(side, 1) for side in placed.size],
        "cells": len(kinds),
        "cell_area_mm2": round(sum(math.prod(sizes[kind]) for kind in kinds) / 1e6, 6),
        "yosys_area_mm2": round(estimate.get("area", 0) / 1e6, 6),
        "density": tried,
        "failed_nets": failed,
    }
    layout = text.replace("DESIGN chip ;", f"DESIGN {design.name} ;", 1).encode()
    return Chip(figures, layout, draw(placed, sizes), netlist_of(placed, design), models)


def netlist_of(placed: Placed, design: Design) -> bytes:
    """Verilog with the ports of `circuit.v`."""
    wires = {net: _SUPPLIES.get(net, f"n{index}") for index, net in enumerate(placed.nets)}
    pins: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for net, ends in placed.nets.items():
        for cell, pin in ends:
            if pin not in _SUPPLIES:
                pins[cell][pin] = wires[net]
    ports = pins.pop("PIN")
    return render(
        "layout.v",
        design=design,
        wires=[wire for net, wire in wires.items() if net not in _SUPPLIES],
        inputs={bit: ports[pin] for pin, (bit,) in _input_pins(design).items() if pin in ports},
        outputs={bit: ports[pin] for pin, bit in _output_pins(design).items() if pin in ports},
        cells=[(placed.cells[name].kind, name, own) for name, own in pins.items()],
    ).encode()


def _input_pins(design: Design) -> dict[str, list[int]]:
    """A bit that nothing reads gets no pin."""
    return {f"x{bit}": [bit] for bit in design.netlist.used_inputs.tolist()}


def _output_pins(design: Design) -> dict[str, str]:
    return {
        f"{port.name}{bit}": f"{port.name}[{bit}]" if port.width > 1 else port.name
        for port in design.ports
        for bit in range(port.width)
    }


def _mapped(design: Design, library: Path) -> tuple[bytes, bytes, dict[str, Any]]:
    """The netlist of cells, their models, and Yosys's count."""
    outputs = [Port(pin, 1) for pin in _output_pins(design)]
    verilog = convert(Circuit(design.netlist, _input_pins(design), outputs), "chip")
    script = abc_script("layout.abc", design.netlist.most_gate_levels)
    cells = library.read_bytes()
    with workspace({"circuit.v": verilog, "cells.lib": cells, "layout.abc": script}) as folder:
        run_yosys(flow("layout.ys"), folder)
        estimate = json.loads((folder / "area.json").read_text())["design"]
        return (folder / "mapped.v").read_bytes(), (folder / "cells.v").read_bytes(), estimate


def _densities(cells: int, tech: str) -> list[float]:
    """Learned logic has little locality, so its wires grow with the side of the die."""
    densities = [min(_MAX_DENSITY, 5.5 * (METALS[tech] - 1) / math.sqrt(max(1, cells)))]
    while densities[-1] * _STEP >= _MIN_DENSITY:
        densities.append(densities[-1] * _STEP)
    return [round(each, 2) for each in densities]


def _place_and_route(
    mapped: bytes, tech: str, density: float, deadline: Deadline, may_give_up: bool
) -> tuple[str, int]:
    """The DEF, and how many nets failed. qflow and qrouter exit with 0 whatever that number is."""
    settings = f'set initial_density = {density}\nset graywolf_options = "-n"\n'
    failures: list[int] = []
    with (
        workspace({"chip.v": mapped, "project_vars.sh": settings}) as folder,
        task(f"Laying out at a density of {density:g}") as update,
    ):

        def watch(line: str) -> None:
            if found := re.search(r"Nets remaining: (\d+)", line):
                update(f"routing, {found[1]} nets to go")
            elif found := re.match(r"Failed net routes: (\d+)", line):
                failures.append(int(found[1]))
                if may_give_up and _has_stalled(failures):
                    raise _Congested

        update("placing")
        place = ["qflow", "-T", tech, "-p", str(folder), "synthesize", "place", "chip"]
        output = deadline.run("qflow", place, folder, lambda _: None)
        if not (folder / "chip_unroute.def").exists():
            raise failure("qflow", output)
        output = deadline.run("qrouter", ["qrouter", "-nog", "-s", "chip.cfg"], folder, watch)
        final = re.search(r"Final: (?:No failed routes|Failed net routes: (\d+))", output)
        if final is None:
            raise failure("qrouter", output)
        if final[1] and may_give_up:
            raise _Congested
        return (folder / "chip_route.def").read_text(), int(final[1] or 0)


def _has_stalled(failures: list[int]) -> bool:
    """Whether the last pass left most of the failed nets. A route that converges halves them."""
    return len(failures) > 1 and failures[-1] > max(10, 0.7 * failures[-2])
