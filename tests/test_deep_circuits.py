"""Depth is no limit. `benchmarks/large_circuits.py --only depth` also runs the slow mappings."""

import sys

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.back import rtlil
from hardware_support import model_of
from support import design_around, evaluate, random_bits

from learnsynth.hardware.minimize.restructure import restructure
from learnsynth.hardware.model_json import from_json, to_json
from learnsynth.hardware.tools.runner import run_tool
from learnsynth.logic.builder import Builder
from learnsynth.logic.pipelining import cut

INPUTS = 500
ROWS = random_bits(64, INPUTS)


@pytest.fixture(autouse=True)
def usual_recursion_limit():
    """No test gains from what an earlier one raised it to."""
    usual = sys.getrecursionlimit()
    yield
    sys.setrecursionlimit(usual)


def chain(levels):
    """XORs lie between the ANDs and the ORs, so that no tool can make it short."""
    builder = Builder(INPUTS)
    links = [builder.input(0)]
    for level in range(1, levels + 1):
        make = (builder.xor, builder.and_, builder.xor, builder.or_)[level % 4]
        links.append(make(links[-1], builder.input(level % INPUTS)))
    return builder.finish(links[-1:])


def test_ten_thousand_levels_are_saved_cut_exported_proved_and_simulated(monkeypatch):
    monkeypatch.setattr("learnsynth.hardware.verify.benches._GATE_VECTORS", 0)
    netlist = chain(10_000)
    design, answers = design_around(netlist), evaluate(netlist, ROWS)
    assert netlist.depth == 10_000 and 0 < answers.mean() < 1
    assert np.array_equal(from_json(to_json(design).encode(), "").answers(ROWS), answers)
    held = ROWS
    for stage in cut(netlist, 4):
        assert stage.depth == 2500
        held = evaluate(stage, held)
    assert np.array_equal(held, answers)
    model = model_of(design, with_verilog=True)
    model.attach({}, {"circuit.aig": design.aiger()})
    assert len(model.export(formats=["blif", "c"])["files"]) == 3
    assert model.verify()["cocotb"]["passed"]


def test_a_deep_circuit_goes_into_a_users_amaranth_design():
    module, answer = Module(), Signal()
    module.submodules.learned = learned = model_of(design_around(chain(1200))).to_amaranth()
    module.d.comb += answer.eq(~learned.y)
    assert rtlil.convert(module, ports=[learned.x, answer]).count("cell $xor") == 600


def test_a_circuit_too_deep_for_abcs_usual_mapper_is_minimised_and_mapped_to_cells():
    netlist = chain(3_000)
    assert np.array_equal(
        evaluate(restructure(netlist, "gates.abc"), ROWS), evaluate(netlist, ROWS)
    )
    assert model_of(design_around(netlist), with_verilog=True).synthesize("asic")["depth"] > 1000


def test_tools_get_a_stack_for_deep_recursion(tmp_path):
    """Yosys overflows the usual 8 MB when it maps 10,000 levels to LUTs."""
    program = "import resource; print(resource.getrlimit(resource.RLIMIT_STACK)[0])"
    assert int(run_tool("Tool", [sys.executable, "-c", program], tmp_path)) > 60e6
