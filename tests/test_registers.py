"""Netlists with registers: building them, simulating them, and their files."""

import json
import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from sequential_support import random_machine, random_signal, signal_design

from learnsynth._utils.errors import InputError
from learnsynth.data.signal import Signal
from learnsynth.hardware.minimize.restructure import restructure
from learnsynth.hardware.model_json import from_json, to_json
from learnsynth.logic.builder import Builder, to_ands
from learnsynth.logic.hold import held, held_answers
from learnsynth.logic.netlist import Update
from learnsynth.logic.truth_table import MUX


def test_registers_that_no_output_depends_on_are_dropped():
    builder = Builder(2)
    dead, first, second, _undriven = (builder.register() for _ in range(4))
    builder.drive(dead, builder.xor(dead, second))
    builder.drive(first, builder.input(1))
    builder.drive(second, builder.table(MUX, (second, first ^ 1, builder.input(0))))
    netlist = builder.finish([second])
    assert (len(netlist), netlist.updates) == (1, (Update(1, 4), Update(2, 7)))
    with pytest.raises(ValueError, match="never driven"):
        builder.finish([_undriven])
    with pytest.raises(ValueError, match="only once"):
        builder.drive(first, 0)


@pytest.mark.parametrize("seed", range(16))
def test_every_form_of_the_netlist_gives_the_oracles_answers(seed):
    (design, twin), signal = random_machine(seed), random_signal(seed, 200)
    expected, builder = twin.replay(signal), Builder(7)
    forms = [
        design.netlist,
        to_ands(design.netlist),
        builder.finish(builder.include(design.netlist)),
        from_json(to_json(design).encode(), "model").netlist,
    ]
    for netlist in forms:
        assert (replace(design, netlist=netlist).output_bits(signal) == expected).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_stream_can_be_fed_in_pieces_and_read_at_some_positions(seed):
    (design, _), signal = random_machine(seed), random_signal(seed, 700)
    whole, stream, pieces = design.output_bits(signal), design.stream(), []
    cuts = np.union1d(signal.starts, [1, 64, 65, 300, 700]).tolist()
    for first, end in pairwise([0, *cuts]):
        if first in signal.starts:
            stream.reset()
        pieces.append(stream.feed(signal.samples[first:end]))
    assert (np.hstack(pieces) == whole).all()
    at = np.array([699, 3, 3, 0, 64])
    assert (design.output_bits(signal.at(at)) == whole[:, at]).all()


@pytest.mark.parametrize("seed", range(3))
def test_abc_keeps_the_adders_the_enables_and_the_answers(seed):
    (design, twin), signal = random_machine(seed), random_signal(seed, 200)
    before, after = design.netlist, restructure(design.netlist, "gates.abc")
    assert str(after) != str(before)
    assert (replace(design, netlist=after).output_bits(signal) == twin.replay(signal)).all()
    assert len(after.adders) == len(before.adders) > 0
    enables = [sum(each.enable > 1 for each in netlist.updates) for netlist in (before, after)]
    assert enables[1] >= 0.9 * enables[0] > 0


def test_a_design_with_no_register_can_be_sequential():
    design = from_json(to_json(signal_design(Builder(2).finish([1, 0]))).encode(), "model")
    assert design.is_sequential
    assert design.output_bits(np.zeros((3, 2), np.uint8)).tolist() == [[1, 1, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("key", "literal"), [("registers", 10**6), ("registers", -2), ("outputs", 2)]
)
def test_a_damaged_model_is_refused(key, literal):
    document = json.loads(to_json(random_machine(0)[0]))
    document[key][0] = literal
    with pytest.raises(InputError, match="damaged"):
        from_json(json.dumps(document).encode(), "model")


@pytest.mark.parametrize("samples", [1, 2, 3, 4, 5, 7, 10, 13])
def test_a_decision_is_held_until_another_has_lasted(samples):
    random, initial = np.random.default_rng(samples), samples % 4
    raw = np.repeat(random.integers(0, 4, 300), random.choice([1, 2, samples, 3 * samples], 300))
    starts = np.union1d([0], random.integers(0, len(raw), 30))
    expected = []
    for recording in np.split(raw, starts[1:]):
        decision = initial
        for end in range(1, len(recording) + 1):
            if end >= samples and len(set(recording[end - samples : end])) == 1:
                decision = recording[end - 1]
            expected.append(decision)
    builder = Builder(2)
    registers = [builder.register(), builder.register()]
    for pair in zip(registers, builder.input_literals(), strict=True):
        builder.drive(*pair)
    design = signal_design(builder.finish(held(builder, registers, samples, initial)))
    signal = Signal((raw[:, None] >> np.arange(2) & 1).astype(np.uint8), starts)
    assert design.port_values("y", signal).tolist() == expected
    assert held_answers(raw, starts, samples, initial).tolist() == expected


@pytest.mark.parametrize(("seed", "parts", "widest"), [(0, 40, 9), (1, 12, 40), (2, 8, 90)])
def test_wide_words_and_many_loops_give_the_oracles_answers(seed, parts, widest):
    (design, twin), signal = random_machine(seed, 7, parts, widest), random_signal(seed, 150)
    assert (design.output_bits(signal) == twin.replay(signal)).all()


def test_a_long_stream_carries_its_state_across_blocks():
    (design, twin), short = random_machine(5), random_signal(5, 9000)
    expected = twin.replay(short := replace(short, starts=np.array([0, 5000])))
    starts = (short.starts + 9000 * np.arange(32)[:, None]).ravel()
    bits = pickle.loads(pickle.dumps(design)).output_bits(
        Signal(np.tile(short.samples, (32, 1)), starts)
    )
    assert (bits == np.tile(expected, 32)).all()
