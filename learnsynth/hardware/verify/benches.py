"""cocotb drives the circuit or a wrapper, and its answers are compared with the model's."""

import json
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.hardware.design import Design
from learnsynth.hardware.export_options import Wrapper
from learnsynth.hardware.hdl.interface import beats_of, filter_window, interface_of
from learnsynth.hardware.tools.icarus import run_bench
from learnsynth.hardware.tools.runner import workspace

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


_MOST_BEATS, _FEWEST_ROWS = 2048, 8


class Traffic(NamedTuple):
    """A word is the data ports of one side of the interface, the first lowest."""

    sent: list[int]
    expected: list[int]


def traffic_for(design: Design, wrapper: Wrapper, rows: np.ndarray | None, count: int) -> Traffic:
    """About `count` made-up rows, and as many of `rows`."""
    generator = stream(0, "traffic")
    if wrapper.kind == "pixels":
        return _images(design, *wrapper.image_size, count, generator)
    if wrapper.kind == "axi":
        beats = max(beats_of(design, wrapper.axi_width))
        count = min(count, max(_FEWEST_ROWS, _MOST_BEATS // beats))
    values = generator.permutation(np.concatenate([*vectors_by_kind(design, rows, count).values()]))
    inputs, answers = design.schema.encoding.port_values(values), output_words(design, values)
    if wrapper.kind == "fields":
        inputs = [_side_by_side(design, x) for x in inputs]
    if wrapper.kind != "axi":
        return Traffic(inputs, answers)
    if wrapper.sign_extended and design.ports[-1].signed:
        bits = len(design.netlist.outputs)
        answers = [word - (word >> bits - 1 << bits) for word in answers]
    lasts = [*(generator.random(len(inputs) - 1) < 0.4).tolist(), True]
    sides = zip((inputs, answers), beats_of(design, wrapper.axi_width), strict=True)
    return Traffic(*(_beats(side, lasts, count, wrapper.axi_width) for side, count in sides))


def output_words(design: Design, values: np.ndarray) -> list[int]:
    """All outputs of each row as one number."""
    octets = np.packbits(design.output_bits(values).T, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in octets]


def _side_by_side(design: Design, x: int) -> int:
    word = 0
    for field in reversed(design.schema.encoding.layout):
        word = word << field.width | (x >> field.position) % (1 << field.width)
    return word


def _beats(rows: list[int], lasts: list[bool], count: int, width: int) -> list[int]:
    return [
        (row >> beat * width) % (1 << width) | (last and beat == count - 1) << width
        for row, last in zip(rows, lasts, strict=True)
        for beat in range(count)
    ]


def _images(
    design: Design, width: int, height: int, count: int, generator: np.random.Generator
) -> Traffic:
    """Two images. Of a large one, only enough to give a line of answers."""
    window = filter_window(design)
    lag = window.side // 2 * (width + 1)
    is_whole = width * height <= max(count, window.side * width)
    shape = (2, height, width) if is_whole else (1, min(height, window.side + 1), width)
    sent, expected = [], []
    for image in generator.integers(0, window.levels, shape, np.uint8):
        sent += image.ravel().tolist()
        expected += output_words(design, np.concatenate(list(window.strips(image))))
        expected[-1] |= 1 << len(design.netlist.outputs)
    if is_whole:
        return Traffic(sent, expected)
    return Traffic(sent[: lag + width + 1], expected[: width + 1])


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
