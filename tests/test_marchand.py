import itertools

import numpy as np
import pytest
from support import (
    accuracy_on,
    all_rows,
    bit_encoding,
    evaluate,
    make_problem,
    pla_sample,
    random_bits,
    sums,
)

import learnsynth
from learnsynth._utils.bits import pack
from learnsynth.data.rows import Rows
from learnsynth.learners.marchand.perceptron import converge, keys_of
from learnsynth.learners.marchand.units import Unit, best_threshold
from learnsynth.learners.problem import netlist_of
from learnsynth.learners.registry import LEARNERS
from learnsynth.logic.builder import Builder

pytestmark = pytest.mark.usefixtures("no_sums")


def fitted(bits, labels, **settings):
    rows = Rows(bits, labels.astype(int), np.ones(len(labels)))
    problem = make_problem(bit_encoding(bits.shape[1]), 2, rows, rows, exact=True, **settings)
    *_, candidate = LEARNERS["marchand"](problem)
    return candidate


def circuit_answers(candidate, bits):
    return evaluate(netlist_of(candidate.build, bit_encoding(bits.shape[1])), bits)[:, 0]


def random_function(seed):
    return np.random.default_rng(seed).integers(0, 2, 64)


@pytest.mark.parametrize("inputs", range(2, 9))
def test_parity_takes_a_unit_for_each_input(inputs):
    bits = all_rows(inputs)
    candidate = fitted(bits, bits.sum(axis=1) % 2)
    assert candidate.counts["hidden_units"] == inputs
    assert (circuit_answers(candidate, bits) == bits.sum(axis=1) % 2).all()


@pytest.mark.parametrize("inputs", [2, 5, 8, 12])
def test_mirror_symmetry_takes_two_units(inputs):
    bits = all_rows(inputs)
    is_symmetric = (bits == bits[:, ::-1]).all(axis=1)
    candidate = fitted(bits, is_symmetric)
    assert candidate.counts["hidden_units"] == 2
    assert (circuit_answers(candidate, bits) == is_symmetric).all()


@pytest.mark.parametrize("seed", range(3))
def test_each_unit_slices_off_rows_of_its_own_class_only(seed):
    bits, labels = all_rows(6), random_function(seed)
    (network,) = fitted(bits, labels).models
    left = np.ones(64, bool)
    for unit in network.units:
        fires = bits[:, unit.inputs] @ unit.weights >= unit.threshold
        assert set(labels[left & fires]) == {unit.side} and abs(unit.weights).max() < 32
        left &= ~fires
    assert set(labels[left]) == {network.rest} and len(network.units) <= 8


@pytest.mark.parametrize("seed", range(3))
def test_both_kinds_of_output_weights_give_the_labels(seed):
    bits, labels = all_rows(6), random_function(seed)
    closed = fitted(bits, labels, effort=0.2)
    taught = fitted(bits, labels, effort=0.2, output_weights="perceptron")
    assert taught.counts["perceptron_outputs"] == 1
    for candidate in (closed, taught):
        assert (candidate.predict(bits) == labels).all()
        assert (circuit_answers(candidate, bits) == labels).all()


def test_the_closed_form_is_a_priority_chain():
    (network,) = fitted(all_rows(6), random_function(0), effort=0.2).models
    weights, bias = network.closed_form()
    for fired in itertools.product((0, 1), repeat=len(weights)):
        first = network.units[fired.index(1)].side if any(fired) else network.rest
        assert (weights @ fired + bias > 0) == first


def test_a_unit_in_gates_is_its_inequality():
    bits, weights = all_rows(5), np.array([3, -5, 1, -1, 6])
    for threshold in range(-8, 13):
        builder = Builder(5)
        unit = Unit.of(weights, threshold, 1)
        netlist = builder.finish([unit.build(builder, [builder.input(i) for i in range(5)])])
        assert (evaluate(netlist, bits)[:, 0] == (bits @ weights >= threshold)).all()


def test_the_perceptron_separates_what_can_be_and_gives_up_on_the_rest():
    bits = random_bits(80, 70)
    bits[0] = bits[1]

    def run(signs):
        weights = np.zeros(71, np.int64)
        keys = keys_of(np.zeros(80, np.int64), signs, np.ones(80, bool))
        updates = converge(np.ascontiguousarray(pack(bits).T), signs, keys, weights, 2000)
        return updates, signs * ((2.0 * bits - 1) @ weights[:-1] + weights[-1])

    signs = np.where(bits[:, 60:69].sum(axis=1) > 4, 1, -1)
    updates, margins = run(signs)
    assert updates > 0 and margins.min() > 0
    signs[0] *= -1
    assert run(signs)[0] == -1


def test_a_slice_takes_rows_as_far_as_its_tolerance_allows():
    levels = np.repeat([3, 2, 1], 10)
    is_own = np.arange(30) % 10 < np.repeat([10, 7, 2], 10)
    assert best_threshold(levels, is_own, 0.1) == (3, 10)
    assert best_threshold(levels, is_own, 0.5) == (2, 14)


def test_noise_gets_no_units():
    bits = random_bits(4000, 24)
    truth = (bits[:, :7].sum(axis=1) >= 4).astype(int)
    flipped = np.random.default_rng(1).random(4000) < 0.1
    model = learnsynth.train(bits[:2000], (truth ^ flipped)[:2000], learner="marchand")
    assert model.report["hidden_units"] <= 2
    assert accuracy_on(model, bits[2000:], truth[2000:]) > 0.98


def test_equal_rows_with_different_labels_take_the_commoner():
    bits = all_rows(3)[[0, 0, 0, 1, 2, 3, 3, 7]]
    labels = np.array([1, 1, 0, 0, 0, 1, 1, 0])
    assert fitted(bits, labels).predict(bits).tolist() == [1, 1, 1, 0, 0, 1, 1, 0]


def test_many_classes_within_a_budget_whatever_the_jobs():
    options = {"learner": "marchand", "code": "one-hot", "max_gates": 250, "effort": 0.3}
    one, two = (learnsynth.train(*sums(900, classes=6), jobs=jobs, **options) for jobs in (1, 2))
    assert 100 < one.report["gates"] <= 250 and one.design.aiger() == two.design.aiger()
    assert accuracy_on(one, *sums(1000, seed=1, classes=6)) > 0.3


def test_a_specification_of_two_outputs_goes_the_whole_road(cli, write):
    bits = all_rows(4)
    outputs = np.stack([bits.sum(axis=1) % 2, bits.sum(axis=1) >= 3], axis=1).astype(int)
    write("a.pla", pla_sample(bits, outputs))
    options = ["--learner", "marchand", "--output-weights", "perceptron"]
    said = cli("train-and-synth", "a.pla", *options, "-o", "run").out
    assert "hidden units        5" in said and "proved against its cubes" in said
    assert learnsynth.load("run").report["verification"]["cocotb"]["passed"]
