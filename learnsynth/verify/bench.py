"""cocotb drives the Verilog, and its answers are compared with the Python model's."""

import json
from typing import Any

import numpy as np

from learnsynth.base.seeds import stream
from learnsynth.design.design import Design
from learnsynth.tools.runner import workspace
from learnsynth.tools.simulator import run_bench

# An event simulator's time goes with vectors times gates, and the proof covers what is not driven.
_GATE_VECTORS, _FEWEST_VECTORS, _MOST_VECTORS = 4_000_000, 64, 2048


def simulate_verilog(
    design: Design, verilog: bytes, rows: np.ndarray | None, most_rows: int | None = None
) -> dict[str, Any]:
    """Drive data rows, random vectors and corners; give their counts and any mismatches."""
    kinds = vectors_by_kind(design, rows, affordable_vectors(design), most_rows)
    values = np.concatenate(list(kinds.values()))
    vectors = [f"{value:x}" for value in design.schema.encoding.port_values(values)]
    expected = [(row + ord("0")).tobytes().decode() for row in design.output_bits(values).T]
    job = {"ports": [port.name for port in design.ports], "vectors": vectors}
    with workspace({"circuit.v": verilog, "vectors.json": json.dumps(job)}) as folder:
        run_bench("combinational", design.name, folder)
        answers = json.loads((folder / "answers.json").read_text())
    mismatches = sum(got != wanted for got, wanted in zip(answers, expected, strict=True))
    counts = {kind: len(part) for kind, part in kinds.items()}
    return {"passed": not mismatches, "mismatches": mismatches, **counts}


def affordable_vectors(design: Design) -> int:
    # Each input past two doubles a table's gates.
    gates = int((2 ** np.count_nonzero(design.netlist.fanins, axis=1) // 4).sum())
    return min(max(_GATE_VECTORS // (gates + 1), _FEWEST_VECTORS), _MOST_VECTORS)


def vectors_by_kind(
    design: Design, rows: np.ndarray | None, count: int, most_rows: int | None = None
) -> dict[str, np.ndarray]:
    """Rows of fields: `count` of the data, and as many again that are made up."""
    made_up = _random(design, count // 2)
    return {
        "data_rows": made_up[:0] if rows is None else _spread(rows, most_rows or count),
        "random_vectors": made_up,
        "corners": _spread(_corners(design, count), count // 2),
    }


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def _all_ones(design: Design) -> np.ndarray:
    encoding = design.schema.encoding
    return np.array([(1 << field.width) - 1 for field in encoding.fields], encoding.dtype)


def _random(design: Design, count: int) -> np.ndarray:
    highest = _all_ones(design)
    shape = (count, len(highest))
    return stream(0, "vectors").integers(0, highest, shape, highest.dtype, endpoint=True)


def _corners(design: Design, most: int) -> np.ndarray:
    """All zeros; a walking one and a walking zero over the bits that are read; all ones."""
    highest = _all_ones(design)
    bits = _spread(design.netlist.used_inputs, most)
    owners, places = design.schema.encoding.bit_sources
    walking = np.zeros((len(bits) + 1, len(highest)), highest.dtype)
    walking[1 + np.arange(len(bits)), owners[bits]] = np.uint64(1) << places[bits].astype(np.uint64)
    return np.concatenate([walking, (highest ^ walking)[::-1]])
