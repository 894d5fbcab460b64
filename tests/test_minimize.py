import numpy as np
import pytest
from support import all_rows, bit_encoding, evaluate, random_netlist

import learnsynth
from learnsynth.hardware.minimize.dont_cares import simplify_cones
from learnsynth.hardware.minimize.restructure import merge_equal_nodes, restructure
from learnsynth.hardware.tools.espresso import minimize_covers
from learnsynth.logic.builder import Builder, to_gates

ROWS = all_rows(4)


def wasteful():
    """ab + cd, as a sum of its minterms."""
    builder = Builder(4)
    on = [row for row in ROWS.tolist() if row[:2] == [1, 1] or row[2:] == [1, 1]]
    terms = [builder.all(builder.input(i) ^ (1 - bit) for i, bit in enumerate(row)) for row in on]
    return builder.finish([builder.any(terms)])


def test_espresso_uses_dont_cares():
    functions = [
        {"on": ["110", "111"], "off": None, "free": []},
        {"on": ["110", "111"], "off": None, "free": ["10-"]},
        {"on": ["111"], "off": ["101"], "free": []},
        {"on": [], "off": ["101"], "free": []},
    ]
    assert minimize_covers(functions) == [["11-"], ["1--"], ["-1-"], []]


def test_unseen_patterns_are_free_only_if_held_out_rows_show_none():
    netlist, train = wasteful(), ROWS[ROWS[:, 3] == 0]
    free = simplify_cones(netlist, bit_encoding(4), train, train[:2])
    assert (evaluate(free, train) == evaluate(netlist, train)).all()
    assert len(free) == 1
    for held_out in (ROWS[-1:], ROWS[:0]):
        kept = simplify_cones(netlist, bit_encoding(4), train, held_out)
        assert (evaluate(kept, ROWS) == evaluate(netlist, ROWS)).all()
        assert len(kept) < len(netlist)


def test_abc_finds_the_three_gates():
    assert len(restructure(wasteful(), "gates.abc")) == 3


@pytest.mark.parametrize(("others", "is_worth_it"), [(100, True), (1000, False)])
def test_espresso_leaves_a_saving_that_is_not_worth_a_count(others, is_worth_it):
    builder = Builder(3 + others)
    a, b, c, *rest = map(builder.input, range(builder.inputs))
    loose = builder.or_(builder.and_(a, b), builder.and_(a, c))
    netlist = builder.finish([loose, *(builder.and_(a, each) for each in rest)])
    no_rows = np.zeros((0, builder.inputs), np.uint8)
    result = simplify_cones(netlist, bit_encoding(builder.inputs), no_rows, no_rows)
    assert len(result) == len(netlist) - is_worth_it


def test_nodes_that_are_equal_on_every_input_are_merged():
    netlist = random_netlist(0, inputs=15, nodes=150, outputs=40)
    builder = Builder(15)
    twice = builder.include(netlist) + builder.include(to_gates(netlist))
    needle = builder.all(builder.input(index) for index in range(15))
    doubled = builder.finish([*twice, needle])
    merged = merge_equal_nodes(doubled)
    assert merged.outputs[:40] == merged.outputs[40:80] and len(merged) <= len(netlist) + 14
    assert (evaluate(merged, all_rows(15)) == evaluate(doubled, all_rows(15))).all()


def test_the_savings_add_up_to_the_final_size(orchard):
    report = learnsynth.load(orchard.run).report
    steps = report["minimising"]["steps"]
    savings = np.array([step["saved"] for step in steps])
    assert {"espresso", "abc"} <= {step["step"] for step in steps}
    assert (savings >= 0).all() and steps[0]["before"] - savings.sum() == report["gates"]


def test_the_files_hold_no_logic_that_the_count_hides():
    rows = all_rows(3)
    words = [f"w{word}" for word in (6, 11, 1, 14, 4, 13, 3, 8)]
    report = learnsynth.train(rows, words, learner="id3").report
    assert report["train_accuracy"] == 1 and report["ands"] <= 3 * report["gates"] <= 27
