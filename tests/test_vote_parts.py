"""The parts of `vote`, each against plain NumPy."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.special import log_softmax
from support import all_rows, as_integers, compiled, evaluate, make_problem, sums

from learnsynth._utils.bits import pack, unpack
from learnsynth._utils.cancel import Stop
from learnsynth.data.augmentation import Canvas, jitter
from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.rows import Rows
from learnsynth.hardware.targets import TARGETS, Goal
from learnsynth.learners.problem import netlist_of
from learnsynth.learners.vote import annealing, loss
from learnsynth.learners.vote import moves as cells
from learnsynth.learners.vote import work_queue as sampling
from learnsynth.learners.vote.annealing import State, anneal
from learnsynth.learners.vote.classifier import Tally, VotingCircuit
from learnsynth.learners.vote.data_cache import Course
from learnsynth.learners.vote.hyperparameters import Recipe
from learnsynth.learners.vote.sampler import gather
from learnsynth.logic.builder import Builder

GOALS = {2: Goal(), 4: Goal("luts", TARGETS["ice40"]), 6: Goal("luts", TARGETS["xilinx"])}


def numbers(count, width, shape=None):
    fields = (Field(f"x{index}", "number", width, index * width) for index in range(count))
    return Encoding(tuple(fields), shape)


def input_bits(values, width):
    return (values[:, :, None] >> np.arange(width) & 1).reshape(len(values), -1)


def course_of(values, labels, width, arity):
    rows = Rows(values.astype(np.uint16), labels, np.ones(len(labels)))
    encoding = numbers(values.shape[1], width)
    return Course(make_problem(encoding, labels.max() + 1, rows, rows, goal=GOALS[arity]), rows)


@pytest.mark.parametrize("arity", GOALS)
@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (4, None), (4, 0), (4, 2)])
def test_counters_give_the_argmax_and_the_margin(classes, positive, arity):
    random = np.random.default_rng(classes)
    labels, weights = random.integers(0, classes, 12), random.choice([1, 2, 4], 12)
    tally = Tally(labels, weights, random.integers(-3, 4, classes), positive)
    taps = all_rows(12).astype(int)
    votes = tally.biases[:, None] + (labels == np.arange(classes)[:, None]) * weights @ taps.T

    builder = Builder(12)
    answer, margin = tally.build(builder, [builder.input(tap) for tap in range(12)], arity)
    bits = evaluate(builder.finish(answer + margin), taps)
    answers, margins = as_integers(bits[:, : len(answer)]), as_integers(bits[:, len(answer) :])
    assert (answers == votes.argmax(axis=0)).all()
    if positive is None:
        assert (margins == np.diff(np.sort(votes, axis=0)[-2:], axis=0)).all()
    else:
        margins -= bits[:, -1].astype(int) << len(margin)
        assert ((margins > 0) == (answers == positive)).all()
    assert (margins == tally.margins(votes)).all()


@pytest.mark.parametrize("arity", GOALS)
def test_each_test_is_the_same_packed_and_built(arity):
    random = np.random.default_rng(0)
    values = (random.random((900, 2)) ** 5 * 4096).astype(int)
    inputs = course_of(values, values.sum(axis=1) % 2, 12, arity).shape(coarse=False).inputs

    def build(builder, fields):
        return [inputs.build(builder, fields, test) for test in range(len(inputs))]

    built = evaluate(netlist_of(build, inputs.encoding), input_bits(values, 12))
    assert (unpack(inputs.pack(values.astype(np.uint16)).T, 900) == built.T).all()
    assert (inputs.parents <= np.arange(len(inputs))).all() and inputs.parents.any()


def test_the_cost_of_a_flip_is_the_rise_in_softmax_loss():
    random, rows, gain = np.random.default_rng(0), 1024, 0.3
    taps = np.array([[1, 4, 0, 4], [2, 5, 0, 2], [3, 6, 2, 4]], np.int32)
    bits = random.integers(0, 2, (7, rows))
    scores, weights = random.normal(0, 5, (3, rows)), random.random(rows).astype(np.float32)
    targets = random.dirichlet([0.3] * 3, rows).T.astype(np.float32).copy()
    odds = scores.astype(np.float32)
    loss.to_chances(odds, gain)
    batch = loss.Batch(pack(bits), targets, weights, odds, odds.sum(axis=0), gain)
    rises = np.zeros(rows, np.float32)
    spread = compiled(loss.cost_of_flips)(batch, taps, 0, rows, rises)
    assert spread == pytest.approx(np.abs(rises).sum())

    def in_bits(scores):
        return -(targets * log_softmax(scores * gain * np.log(2), axis=0)).sum(axis=0) / np.log(2)

    steps = np.array([[4, 2, 0], [0, 0, 0], [0, 0, 4]]) @ (bits[4:] - bits[1:4])
    assert rises == pytest.approx(weights * (in_bits(scores + steps) - in_bits(scores)), abs=2e-3)


@pytest.mark.parametrize(("rows", "strongest"), [(512, 100), (4608, 3)])
def test_an_offer_is_scored_by_the_cells_that_it_would_make(rows, strongest):
    random = np.random.default_rng(0)
    nets = np.vstack([np.zeros(rows, int), random.integers(0, 2, (7, rows))])
    offers, rises = (
        random.integers(0, 2, (1024, rows)),
        random.integers(-strongest, strongest, rows),
    )
    sample, noise = sampling.Sample.for_rows(rows), np.zeros(rows, np.float32)
    draw, sum_cells, sum_offers = map(
        compiled, (sampling.draw, sampling.sum_cells, sampling.sum_offers)
    )
    for shard in range(len(sample.starts)):
        draw(sample, shard, rises.astype(np.float32), 1.0, noise, pack(nets[7]))
        sum_cells(sample, shard, pack(nets), np.arange(1, 7, dtype=np.int32))
    by_offer, scores = np.ones((64, 1024), np.int16), np.zeros(1024, np.int16)
    for cell, strip in np.ndindex(64, 2):
        sum_offers(sample, cell, strip, pack(offers.T), by_offer[cell])
    pulls, totals = np.where(nets[7], rises, -rises), sample.totals.sum(axis=0)
    assert totals[sampling.SQUARES] == (pulls**2).sum()
    score_offers = compiled(cells.score_offers)
    for place in range(6):
        score_offers(totals, by_offer, place, scores)
        for offer, score in zip(offers[::9], scores[::9], strict=True):
            pins = np.vstack([nets[1 : 1 + place], offer, nets[2 + place : 7]])
            assert score == np.abs(np.bincount(as_integers(pins.T), pulls)).sum()


@pytest.mark.parametrize("arity", GOALS)
def test_annealing_keeps_its_books_and_its_bounds(arity):
    course = course_of(*sums(3000, classes=6), 4, arity)
    shape, supply = course.shape(coarse=False), course.supply(0, coarse=False)
    schedule = Recipe(900 // arity, None, 1.5, 0, False).schedule(shape, supply, 6e4, 0)
    random = np.random.default_rng(0)
    for state in anneal(shape, State.empty(shape), supply, schedule, random, 1, Stop()):
        network = state.network
        live, taps = network.holds > 0, network.taps()
        readers = np.bincount(network.pins[live].ravel(), minlength=len(live))
        readers[taps] += 1
        assert (readers[1:] == network.holds[1:]).all()
        order = network.in_order()
        assert (network.levels[order] == 1 + network.levels[network.pins[order]].max(axis=1)).all()
        assert network.levels[taps].max(initial=0) <= schedule.levels + 1
        assert not network.pins[order, arity:].any()
    assert len(taps) > 10


@pytest.mark.parametrize(("seconds", "most_rounds"), [(None, 41), (0, 4)])
def test_shrinking_ends_within_the_size_even_if_no_price_helps(seconds, most_rounds, monkeypatch):
    course = course_of(*sums(3000), 4, 6)
    shape, supply = course.shape(coarse=False), course.supply(0, coarse=False)
    schedule = Recipe(100, None, 1.5, 0, False).schedule(shape, supply, 3e4, 0)
    random = np.random.default_rng(0)
    *_, large = anneal(shape, State.empty(shape), supply, schedule, random, 1, Stop())
    half = replace(schedule, size=VotingCircuit(shape, large.network).size // 2, rounds=1)
    monkeypatch.setattr(annealing, "_descend", lambda *_: None)
    states = list(islice(anneal(shape, large, supply, half, random, 1, Stop(seconds)), 100))
    assert len(states) <= 1 + most_rounds
    assert 0 < VotingCircuit(shape, states[-1].network).size <= half.size


def test_threads_that_share_the_steps_change_nothing():
    course = course_of(*sums(40_000, classes=6), 4, 6)
    shape, supply = course.shape(coarse=False), course.supply(0, coarse=False)
    schedule = Recipe(150, None, 1.5, 0, False).schedule(shape, supply, 1e6, 0)
    schedule = replace(schedule, rounds=4, rows=(40_000, 40_000))

    def network(jobs):
        random = np.random.default_rng(0)
        *_, last = anneal(shape, State.empty(shape), supply, schedule, random, jobs, Stop())
        return last.network

    alone, shared = network(1), network(4)
    assert len(alone.taps()) > 10
    assert (alone.tables == shared.tables).all() and (alone.pins == shared.pins).all()


def test_kept_rows_are_weighted_to_stand_for_all():
    values, labels = sums(60_000)
    course = course_of(values, labels, 4, 6)
    shape, supply = course.shape(coarse=False), course.supply(0, coarse=False)
    network = State.empty(shape).network
    network.biases[0] = 8
    kept = gather(supply, network, 1.0, 8192, np.random.default_rng(0))
    assert kept.targets[1].mean() > 0.8
    share = np.average(kept.targets[1], weights=kept.weights)
    assert share == pytest.approx(labels.mean(), abs=0.04)
    top_bit = (shape.inputs.tests == (0, 8, 8, 8)).all(axis=1).argmax()
    among_positives = unpack(kept.tests[top_bit], 8192)[kept.targets[1] == 1].mean()
    assert among_positives == pytest.approx((values[labels == 1, 0] >= 8).mean(), abs=0.03)


@pytest.mark.parametrize(("shape", "axis"), [((9, 12, 3), 2), ((3, 9, 12), 0)])
def test_warps_move_pixels_a_little_and_keep_channels_together(shape, axis):
    canvas, random = Canvas.of(numbers(324, 8, shape)), np.random.default_rng(0)
    assert (canvas.warps(2, 0.0, random) == np.arange(324)).all()
    places = np.array(np.unravel_index(canvas.warps(50, 0.6, random), shape))
    moves = (places - np.indices(shape).reshape(3, 1, -1)).reshape(3, 50, *shape)
    assert not moves[axis].any() and not np.diff(moves, axis=2 + axis).any()
    assert 0.1 < np.abs(np.delete(moves, axis, axis=0)).mean() < 1


def test_jitter_makes_new_numbers_in_range_and_no_new_categories():
    random = np.random.default_rng(0)
    values = np.stack([random.integers(10, 20, 300) * 10, random.choice([0, 3], 300)], axis=1)
    fields = Field("size", "number", 8), Field("kind", "category", 2, 8)
    neighbours, chosen = random.integers(0, 300, (300, 5)), np.arange(3000) % 300
    made = jitter(values.astype(np.uint8), neighbours, chosen, Encoding(fields), random)
    assert (made[:, 0].min(), made[:, 0].max()) == (100, 190) and (made[:, 0] % 10).any()
    assert set(made[:, 1]) == {0, 3} and 0.7 < (made[:, 1] == values[chosen, 1]).mean() < 1
