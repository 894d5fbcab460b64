"""A bitstream that runs in a simulator, behind a pseudo-terminal."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from learnsynth.base.errors import InputError, ToolError
from learnsynth.base.progress import task
from learnsynth.hdl.templates import render
from learnsynth.targets.boards import Board
from learnsynth.tools.optional import require_fpga_tools, require_program
from learnsynth.tools.runner import failure, run_tool, started, workspace
from learnsynth.tools.simulator import bench_command, why_no_simulation

_CLOCK_NS = 10
_PACKAGES = {"icebreaker": "sg48", "ice40-hx8k": "ct256"}


def unpacked(bitstream: bytes, board: Board, pins: Mapping[str, str]) -> str:
    """Verilog of what the bitstream makes of the FPGA: the module `chip`, with these pins."""
    if board.name not in _PACKAGES:
        raise InputError(f"only a bitstream of {' or '.join(_PACKAGES)} can be simulated")
    require_fpga_tools()
    to_verilog = [require_program("icebox_vlog"), "-s", "-d", _PACKAGES[board.name]]
    places = "".join(f"set_io {name} {pin}\n" for name, pin in pins.items())
    with (
        task("Unpacking the bitstream"),
        workspace({"top.bin": bitstream, "top.pcf": places}) as folder,
    ):
        run_tool("iceunpack", ["yowasp-iceunpack", "top.bin", "top.asc"], folder)
        text = run_tool("icebox_vlog", [*to_verilog, "-p", "top.pcf", "top.asc"], folder)
    return text[text.index("module chip") :]


def bench_files(chip: str, divisor: int, **job: object) -> dict[str, str]:
    """For the benches `board` and `bridge`. `divisor` is the clocks of a bit on the line."""
    return {
        "circuit.v": chip + render("board.v", clock_ns=_CLOCK_NS),
        "job.json": json.dumps({"clock_ns": _CLOCK_NS, "divisor": divisor, **job}),
    }


@contextmanager
def virtual_port(chip: str, divisor: int) -> Iterator[str]:
    """The path of a serial port that leads to the simulated chip's pins."""
    if missing := why_no_simulation():
        raise ToolError(missing)
    with (
        workspace(bench_files(chip, divisor)) as folder,
        started("cocotb", bench_command("bridge", "board"), folder) as child,
    ):
        assert child.stdout is not None
        printed = ""
        for line in child.stdout:
            if line.startswith("port "):
                yield line.split()[1]
                return
            printed += line
        raise failure("cocotb", printed)
