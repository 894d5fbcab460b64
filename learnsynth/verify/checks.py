"""All the checks of a design's files against its model."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from learnsynth.base.errors import MismatchError, ToolError
from learnsynth.base.progress import task
from learnsynth.design.design import Design
from learnsynth.design.files import AIGER, REPORT, VERILOG, cells_name, mapped_name
from learnsynth.hdl.choices import Wrapper
from learnsynth.targets.target import find_target
from learnsynth.tools.abc import are_equivalent
from learnsynth.tools.runner import tool_pool
from learnsynth.tools.simulator import why_no_simulation
from learnsynth.verify.bench import simulate_verilog
from learnsynth.verify.proofs import verilog_equals
from learnsynth.verify.wrappers import simulate_wrapper


def run_checks(
    design: Design,
    read: Callable[[str], bytes],
    targets: Sequence[str],
    rows: np.ndarray | None,
    most_rows: int | None,
) -> dict[str, Any]:
    """`read` gives a file of the run by name; `targets` are those that it was mapped for."""
    model, verilog, missing = design.aiger(), read(VERILOG), why_no_simulation()
    with task("Verifying") as update, tool_pool(2) as pool:
        bench = None if missing else pool.submit(simulate_verilog, design, verilog, rows, most_rows)
        proofs = {
            VERILOG: pool.submit(verilog_equals, model, verilog, design.name),
            AIGER: pool.submit(are_equivalent, model, read(AIGER)),
        }
        for target in targets:
            cells = (
                read(cells_name(target)) if target == "asic" else find_target(target).cell_models
            )
            name = mapped_name(target)
            proofs[name] = pool.submit(verilog_equals, model, read(name), design.name, cells, name)
        exported = {} if missing else json.loads(read(REPORT)).get("wrappers", {})
        wrappers = {
            kind: pool.submit(
                simulate_wrapper, design, Wrapper.recorded(kind, each), read(each["files"][0]), rows
            )
            for kind, each in exported.items()
        }
        results = {}
        for name, proof in proofs.items():
            update(f"proving {name}")
            try:
                results[name] = proof.result()
            except ToolError as error:
                raise ToolError(f"{name} could not be proved; was it edited? {error}") from None
        update("running cocotb")
        checks = {
            "proofs": results,
            "cocotb": {"not_run": missing} if bench is None else bench.result(),
        }
        if wrappers:
            checks["wrappers"] = {kind: run.result() for kind, run in wrappers.items()}
        return checks


def raise_on_failure(results: dict[str, Any]) -> None:
    failed = [f"the proof of {name}" for name, passed in results["proofs"].items() if not passed]
    if results["cocotb"].get("mismatches"):
        failed.append("cocotb")
    wrappers = results.get("wrappers", {})
    failed += [f"the wrapper {kind}" for kind, result in wrappers.items() if not result["passed"]]
    if failed:
        raise MismatchError(f"the hardware differs from the model: {', '.join(failed)} failed")
