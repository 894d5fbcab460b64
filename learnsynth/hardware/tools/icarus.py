"""A cocotb bench under Icarus Verilog."""

import os
import sys
from pathlib import Path

from learnsynth.hardware.tools.runner import failure, find_program, python_module, run_tool

HOW_TO_INSTALL = (
    "install Icarus Verilog: `apt-get install iverilog`, `brew install icarus-verilog` or "
    "`conda install -c conda-forge iverilog`"
)


def why_no_simulation() -> str | None:
    """What is missing for cocotb to run, with the remedy; None if nothing is."""
    from find_libpython import find_libpython

    if not (find_program("iverilog") and find_program("vvp")):
        return f"no simulator was found; {HOW_TO_INSTALL}"
    if find_libpython() is None:
        return "this Python has no shared library; try `apt-get install libpython3-dev`"
    return None


def bench_command(bench: str, top: str) -> list[str]:
    return python_module(__name__, bench, top)


def run_bench(bench: str, top: str, folder: Path) -> None:
    """Run a module of `sim/` on the workspace's `circuit.v`."""
    output = run_tool("cocotb", bench_command(bench, top), folder)
    if "bench passed" not in output:
        raise failure("cocotb", output)


if __name__ == "__main__":
    from cocotb_tools.check_results import get_results
    from cocotb_tools.runner import get_runner

    # Neither a surrounding pytest nor the user's own benches may configure this one.
    for variable in list(os.environ):
        if variable.startswith(("PYTEST_", "COCOTB_")) or variable in ("GUI", "WAVES"):
            del os.environ[variable]
    # Or pytest would rewrite the assertions of every module that a bench imports, which is slow.
    os.environ["COCOTB_REWRITE_ASSERTION_FILES"] = ""
    _, bench, top = sys.argv
    runner = get_runner("icarus")
    runner.build(sources=["circuit.v"], hdl_toplevel=top, build_dir=".", timescale=("1ns", "1ns"))
    # The runner returns normally when a test fails.
    tests, failed = get_results(runner.test(f"learnsynth.sim.{bench}", hdl_toplevel=top, seed=0))
    print("bench passed" if tests and not failed else "error: the bench failed")
