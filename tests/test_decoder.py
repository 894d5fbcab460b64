"""Counters and argmax against integer arithmetic, and their price against what is built."""

import numpy as np
import pytest
from support import as_integers, evaluate

from learnsynth.hardware.targets import TARGETS, Goal
from learnsynth.learners.vote.classifier import Tally
from learnsynth.logic.argmax import argmax, brackets
from learnsynth.logic.builder import Builder, to_ands
from learnsynth.logic.compressors import compress

GOALS = [Goal(), Goal("luts", TARGETS["ice40"]), Goal("luts", TARGETS["xilinx"])]


def rows_of_any_density(random, width, rows=300):
    densities = np.append([0, 1], random.random(rows - 2))
    return (random.random((rows, width)) < densities[:, None]).astype(np.uint8)


def widest(netlist):
    return np.count_nonzero(netlist.fanins, axis=1).max(initial=0)


@pytest.mark.parametrize("chains", [False, True])
@pytest.mark.parametrize("arity", [2, 3, 4, 6])
def test_a_compressor_tree_adds_its_columns_and_its_constant(arity, chains):
    random = np.random.default_rng(arity)
    for _ in range(30):
        heights = random.integers(0, random.choice([3, 8, 30]), random.integers(1, 5))
        places, offset = np.arange(len(heights)).repeat(heights), int(random.integers(1, 40))
        builder = Builder(len(places))
        columns = [
            [builder.input(i) for i in np.flatnonzero(places == p).tolist()] for p in range(4)
        ]
        netlist = builder.finish(compress(builder, columns, offset, arity, chains=chains))
        rows = rows_of_any_density(random, len(places))
        assert (as_integers(evaluate(netlist, rows)) == rows @ (1 << places) + offset).all()
        assert widest(netlist) <= arity


def test_a_full_adder_takes_seven_ands_whichever_bits_are_inverted():
    for inverted in range(8):
        builder = Builder(3)
        bits = [builder.input(index) ^ (inverted >> index & 1) for index in range(3)]
        assert len(to_ands(builder.finish(compress(builder, [bits])))) == 7


@pytest.mark.parametrize("arity", [2, 4, 6])
@pytest.mark.parametrize(("players", "width"), [(3, 8), (4, 1), (7, 2), (10, 5)])
def test_every_bracket_finds_the_first_of_the_largest(arity, players, width):
    random = np.random.default_rng(players)
    labels, rows = random.permutation(players), rows_of_any_density(random, players * width)
    expected = labels[(rows.reshape(-1, players, width) @ (1 << np.arange(width))).argmax(axis=1)]
    for bracket in brackets(players, shallow=True):
        builder = Builder(players * width)
        numbers = np.reshape(builder.input_literals(), (players, width)).tolist()
        netlist = builder.finish(argmax(builder, numbers, arity, bracket, labels.tolist()))
        assert (as_integers(evaluate(netlist, rows)) == expected).all()
        assert widest(netlist) <= arity


def answer_netlist(tally, goal, levels):
    builder, how = Builder(len(tally.classes)), tally.decoder.cheapest(goal, levels)
    voters = builder.input_literals()
    return builder.finish(tally.build_answer(builder, voters, goal.arity, how)), how


@pytest.mark.parametrize("goal", GOALS)
def test_the_answer_is_the_first_class_with_the_most_votes(goal):
    random = np.random.default_rng(0)
    for _ in range(80):
        classes, voters = random.choice([2, 2, 3, 5]), random.choice([0, 1, 3, 9, 25])
        labels = random.integers(classes, size=voters)
        weights = random.choice([[4, 4], [2, 4], [4, 16]][random.integers(3)], voters)
        biases = random.integers(-9, 9, classes)
        tally = Tally(labels, weights, biases, 1 if classes == 2 else None)
        netlist, _ = answer_netlist(tally, goal, random.choice([None, 1]))
        rows = rows_of_any_density(random, voters)
        votes = (rows * weights) @ (labels[:, None] == np.arange(classes)) + biases
        assert (as_integers(evaluate(netlist, rows)) == votes.argmax(axis=1)).all()


@pytest.mark.parametrize(("goal", "levels"), list(zip(GOALS, (27, 13, 9), strict=True)))
def test_a_limit_on_depth_is_met_and_priced(goal, levels):
    tally = Tally(np.arange(10).repeat(27), np.full(270, 4), np.arange(10) * 5 % 11, None)
    (free, _), (limited, how) = (answer_netlist(tally, goal, each) for each in (None, levels))
    assert limited.depth <= levels < free.depth
    assert len(limited) == pytest.approx(how.size, rel=0.03)
