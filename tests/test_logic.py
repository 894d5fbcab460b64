import numpy as np
import pytest
from support import all_rows, as_integers, design_around, evaluate, random_bits, random_netlist

from learnsynth.logic.argmax import argmax, tournament
from learnsynth.logic.arithmetic import add_up, at_least, difference, equals, greater
from learnsynth.logic.builder import Builder
from learnsynth.logic.factoring import cube_literals, sum_of_products
from learnsynth.logic.netlist import FALSE, TRUE, Netlist, Node, Stage

SEEDS = range(5)


def with_inputs(count):
    builder = Builder(count)
    return builder, [builder.input(index) for index in range(count)]


def truth(builder, outputs):
    return evaluate(builder.finish(outputs), all_rows(builder.inputs))


def test_constants_fold_and_equal_nodes_are_shared():
    builder, (a, b) = with_inputs(2)
    assert builder.and_(a, TRUE) == builder.and_(a, a) == a
    assert builder.and_(a, a ^ 1) == builder.xor(b, b) == FALSE
    assert builder.and_(a, b) == builder.and_(b, a) == builder.or_(a ^ 1, b ^ 1) ^ 1
    assert builder.xor(a ^ 1, b) == builder.xor(a, b) ^ 1
    assert len(builder) == 2
    assert str(builder.finish([builder.xor(a, b) ^ 1])) == "n3 = 0x6(x0, x1)\ny0 = ~n3"


@pytest.mark.parametrize("make", [Builder.table, Builder.gates])
def test_any_table_on_any_literals(make):
    random = np.random.default_rng(0)
    nets = np.column_stack([np.zeros(32, int), all_rows(5)])
    for _ in range(60):
        operands = random.integers(0, 12, random.integers(1, 7))
        table = random.integers(0, 2, 1 << len(operands))
        builder = Builder(5)
        output = make(builder, int("".join(map(str, table[::-1])), 2), operands.tolist())
        expected = table[as_integers(nets[:, operands >> 1] ^ operands & 1)]
        assert (truth(builder, [output])[:, 0] == expected).all()


@pytest.mark.parametrize("fanins", [(), (0,), (3,), (1,) * 7])
def test_a_node_must_read_earlier_nets(fanins):
    with pytest.raises(ValueError, match="earlier nets"):
        Netlist.from_nodes(2, [Node(0, fanins, Stage.LOGIC)], [6])


@pytest.mark.parametrize("rows", [1, 64, 2100])
def test_simulation_matches_table_look_up(rows):
    for seed in SEEDS:
        netlist, values = random_netlist(seed), random_bits(rows, 7, seed)
        assert (design_around(netlist).answers(values) == evaluate(netlist, values)).all()


def test_comparisons_with_every_constant():
    builder, number = with_inputs(5)
    values = np.arange(32)[:, None]
    thresholds = [at_least(builder, number, threshold) for threshold in range(40)]
    assert (truth(builder, thresholds) == (values >= np.arange(40))).all()
    matches = [equals(builder, number, value, 20) for value in range(21)]
    assert (truth(builder, matches) == (values == np.arange(21)))[:21].all()


@pytest.mark.parametrize("arity", [2, 4, 6])
def test_sum_greater_and_argmax_with_ties_to_the_lowest_index(arity):
    builder, bits = with_inputs(11)
    parts = [slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 9), slice(9, 11)]
    numbers = [bits[part] for part in parts]
    values = np.stack([as_integers(all_rows(11)[:, part]) for part in parts], axis=1)

    def value(number):
        return as_integers(truth(builder, number))

    assert (value(add_up(builder, numbers, arity)) == values.sum(axis=1)).all()
    ones = add_up(builder, [[TRUE, TRUE], *([bit] for bit in bits)], arity)
    assert (value(ones) == 3 + all_rows(11).sum(axis=1)).all()
    assert (value(argmax(builder, numbers, arity)) == values.argmax(axis=1)).all()
    assert (value(tournament(builder, numbers, arity).second) == np.sort(values)[:, -2]).all()
    less = difference(builder, numbers[2], numbers[0], arity)
    assert (value(less) == (values[:, 2] - values[:, 0]) % 16).all()
    assert np.count_nonzero(builder.finish(ones + less).fanins, axis=1).max() <= arity
    wins = truth(builder, [greater(builder, *numbers[:2], arity)])[:, 0]
    assert (wins == (values[:, 0] > values[:, 1])).all()


def test_factoring_takes_out_common_literals():
    builder, inputs = with_inputs(5)
    cubes = [cube_literals(cube, inputs) for cube in ("101--", "10-1-", "10--0")]
    output = sum_of_products(builder, cubes)
    a, b, c, d, e = all_rows(5).T.astype(bool)
    assert (truth(builder, [output])[:, 0] == (a & ~b & (c | d | ~e))).all()
    assert len(builder.finish([output])) == 4
