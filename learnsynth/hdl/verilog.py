"""`circuit.v`."""

import os
import re
import threading
from importlib import resources
from string import Template
from unittest.mock import patch

from amaranth.back import verilog

from learnsynth.design.design import Design
from learnsynth.hdl.circuit import MOST_PORT_BITS, Circuit
from learnsynth.tools.yosys import without_banner

_BANNER = "// Made by learnsynth. Combinational; report.json describes the ports.\n"
_CORE_PORT_BITS = 1024
_environment_lock = threading.Lock()


def to_verilog(design: Design) -> str:
    """Verilog-2005 with the top module `design.name`."""
    if design.netlist.inputs <= MOST_PORT_BITS:
        return _BANNER + _convert(Circuit.of(design), design.name)

    # Amaranth cannot hold so wide a port, so a shell hands the bits that are read to a core.
    used = design.netlist.used_inputs.tolist()
    starts = range(0, len(used), _CORE_PORT_BITS)
    inputs = {f"x{start}": used[start : start + _CORE_PORT_BITS] for start in starts}
    core = _BANNER + _convert(Circuit(design.netlist, inputs, design.ports), f"{design.name}_core")
    connections = [
        f".{name}({{{', '.join(f'x[{index}]' for index in reversed(bits))}}})"
        for name, bits in inputs.items()
    ]
    template = resources.files("learnsynth.hdl_templates").joinpath("shell.v").read_text()
    return core + Template(template).substitute(
        name=design.name,
        top_bit=design.netlist.inputs - 1,
        outputs=",\n  ".join(
            f"output {'signed ' * port.signed}[{port.width - 1}:0] {port.name}"
            for port in design.ports
        ),
        connections=",\n    ".join([*connections, *(f".{p.name}({p.name})" for p in design.ports)]),
    )


def _convert(circuit: Circuit, name: str) -> str:
    # Left to choose, Amaranth takes any Yosys on the PATH, and the text would vary by machine.
    with _environment_lock, patch.dict(os.environ, AMARANTH_USE_YOSYS="builtin"):
        text = verilog.convert(circuit, name=name, emit_src=False, strip_internal_attrs=True)
    # Amaranth numbers ports from 0, which Yosys takes for no number, and so lists that port last.
    ports = ", ".join(circuit.signature.members)
    return re.sub(r"\(.*?\);", f"({ports});", without_banner(text), count=1, flags=re.DOTALL)
