"""Rows of fields through a netlist, against the same bits one by one."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hardware_support import classifier_of, model_of
from support import bit_encoding, evaluate, random_bits, random_netlist

from learnsynth._utils import threads
from learnsynth.data.encoding import Encoding, Field
from learnsynth.hardware import simulator
from learnsynth.hardware.batch_simulation import CompiledSimulator
from learnsynth.hardware.design import Port
from learnsynth.hardware.simulator import Simulator, interpret


@pytest.mark.parametrize("rows", [0, 1, 65, 4096, 9001])
@pytest.mark.parametrize(("fields", "widest"), [(1, 7), (3, 8), (5, 13), (7, 64), (300, 3)])
def test_fields_of_any_width_give_the_netlists_answers(rows, fields, widest, monkeypatch):
    monkeypatch.setattr(threads, "_MIN_BYTES_PER_THREAD", 4000)
    random = np.random.default_rng(rows + fields)
    widths = [widest, *random.integers(1, widest + 1, fields - 1).tolist()]
    # The port has them in another order than the rows do.
    places = np.cumsum([0, *widths[::-1]])[-2::-1].tolist()
    layout = [
        Field(f"x{index}", "number", width, place, signed=index % 2 == 1)
        for index, (width, place) in enumerate(zip(widths, places, strict=True))
    ]
    encoding = Encoding(tuple(layout))
    columns = [random.integers(0, 1 << width, rows, encoding.dtype) for width in widths]
    values = np.asfortranarray(np.column_stack(columns))
    netlist = random_netlist(rows, encoding.width, 150, 9)
    expected = evaluate(netlist, encoding.input_bits(values))
    bits = encoding.input_bits(values[:70]).tolist()
    words = [sum(bit << place for place, bit in enumerate(row)) for row in bits]
    assert encoding.port_values(values[:70]) == words
    assert (expected == CompiledSimulator(netlist, encoding)(values).T).all()
    assert np.array_equal(expected, interpret(netlist, encoding, values).T)


@pytest.mark.parametrize(
    ("batches", "interpreted"), [([1] * 6, [1] * 3), ([4096, 4097, 1], [4096]), ([4097, 1], [])]
)
def test_the_simulator_is_chosen_by_what_it_was_asked(batches, interpreted, monkeypatch):
    seen = []

    def recorded(netlist, encoding, values):
        seen.append(len(values))
        return interpret(netlist, encoding, values)

    monkeypatch.setattr(simulator, "interpret", recorded)
    netlist = random_netlist(0)
    simulate = Simulator(netlist, bit_encoding(7))
    for rows in (random_bits(count, 7) for count in batches):
        assert np.array_equal(simulate(rows).T, evaluate(netlist, rows))
    assert seen == interpreted


@pytest.mark.parametrize("command", [["predict", "--scores"], ["evaluate"]])
def test_a_command_on_few_rows_loads_no_numba(command, tmp_path):
    design = classifier_of([Field("a", "number", 8)])
    ports = (*design.ports, Port("reject", 1), Port("score", 4, signed=True))
    design = replace(design, ports=ports, netlist=random_netlist(0, 8, 30, 6), positive=1)
    for name in ("model.json", "report.json"):
        (tmp_path / name).write_bytes(model_of(design).file(name))
    rows = tmp_path / "rows.csv"
    rows.write_text("a,label\n" + "".join(f"{i % 256},{'ab'[i % 2]}\n" for i in range(4096)))
    program = [sys.executable, "-X", "importtime", "-m", "learnsynth", *command, tmp_path, rows]
    done = subprocess.run(program, capture_output=True, text=True, check=True)
    assert "hardware.simulator" in done.stderr
    assert "numba" not in done.stderr
