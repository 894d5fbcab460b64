"""cocotb drives a wrapper with stalls and a reset, and its answers are compared with the model."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from learnsynth.design.design import Design
from learnsynth.hdl.choices import Wrapper
from learnsynth.hdl.interface import interface_of
from learnsynth.tools.runner import workspace
from learnsynth.tools.simulator import run_bench
from learnsynth.verify.bench import affordable_vectors
from learnsynth.verify.traffic import traffic_for

# The bench sends the words more than once, and clocks between them.
_COST_OF_A_ROW = 8


def simulate_wrapper(
    design: Design, wrapper: Wrapper, verilog: bytes, rows: np.ndarray | None
) -> dict[str, Any]:
    """`faults` says what went wrong. `clocks` is how long the words took with nothing stalled."""
    interface = interface_of(design, wrapper)
    sent, expected = traffic_for(
        design, wrapper, rows, affordable_vectors(design) // _COST_OF_A_ROW
    )
    job = asdict(interface) | {"sent": [f"{word:x}" for word in sent], "count": len(expected)}
    with workspace({"circuit.v": verilog, "job.json": json.dumps(job)}) as folder:
        run_bench("wrapper", interface.module, folder)
        seen = json.loads((folder / "seen.json").read_text())
    wanted = [f"{word:x}" for word in expected]
    checks = {
        "the answers before a reset": seen["cut_short"] == wanted[: len(seen["cut_short"])],
        "the answers under stalls": seen["stalled"] == wanted,
        "the answers at full rate": seen["flowing"] == wanted,
        "the latency": seen["latency"] == interface.latency,
        "an answer that was withdrawn": not seen["withdrawn"],
    }
    faults = [name for name, passed in checks.items() if not passed]
    return {"passed": not faults, "faults": faults, "words": len(sent), "clocks": seen["clocks"]}
