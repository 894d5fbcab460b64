"""Figures that training prints are true of fresh rows."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import binomtest

import learnsynth
from learnsynth._utils.statistics import interval

TRIGGER = {"positive": 1, "max_fpr": 0.05, "max_ands": 40, "effort": 0.1}


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    return random.integers(0, 1000, (rows, 4)), random.integers(0, 2, rows)


def test_for_independent_rows_the_interval_is_wilsons():
    expected = binomtest(83, 100).proportion_ci(method="wilson")
    assert interval(np.arange(100) < 83, np.ones(100), np.arange(100)) == pytest.approx(expected)


@pytest.mark.parametrize(("units", "size", "spread"), [(5, 200, 2), (20, 30, 5), (80, 5, 0.1)])
def test_intervals_over_units_hold_95_times_in_100(units, size, spread):
    random, groups, held = np.random.default_rng(0), np.arange(units * size) // size, 0
    for _ in range(400):
        hits = random.random(len(groups)) < random.beta(0.8 * spread, 0.2 * spread, units)[groups]
        low, high = interval(hits, np.ones(len(groups)), groups)
        held += low <= 0.8 <= high
    assert 0.9 <= held / 400 <= 0.99


def test_noise_that_is_copied_is_estimated_as_noise():
    inputs, labels = noise(300)
    report = learnsynth.train(np.tile(inputs, (9, 1)), np.tile(labels, 9), learner="id3").report
    own = report["own_rows"]
    assert own["interval"][0] < 0.5 < own["interval"][1]
    assert (own["rows"], own["units"]) == (270, 30)


def test_a_slow_signal_that_tells_nothing_is_estimated_so():
    steps = np.random.default_rng(1).normal(size=(4000, 5))
    slow = lfilter([1], [1, -0.99], steps, axis=0)
    report = learnsynth.train(slow[:, 1:], slow[:, 0] > np.median(slow[:, 0]), learner="id3").report
    assert report["split"] == "blocks" and report["own_rows"]["interval"][0] < 0.5


def test_few_rows_are_cross_validated_and_no_figure_is_called_validation(cli, tmp_path):
    inputs, labels = noise(40)
    np.savez(tmp_path / "few.npz", X=inputs, y=labels)
    printed = cli("train", "few.npz", "-o", "run", "--effort", 0.1).out
    report = learnsynth.load("run").report
    assert "cross-validation" in printed and "validation accuracy" not in printed
    assert "validation accuracy" not in (tmp_path / "run/report.html").read_text()
    assert report["train_accuracy"] == 1 and report["own_rows"]["interval"][0] < 0.5


def test_copies_of_test_rows_do_not_narrow_the_interval():
    model, (inputs, labels) = learnsynth.train(*noise(100), learner="id3"), noise(100, seed=1)
    once, often = (model.evaluate(np.tile(inputs, (n, 1)), np.tile(labels, n)) for n in (1, 10))
    assert often["interval"] == pytest.approx(once["interval"]) and often["units"] == 100


def test_copies_and_few_groups_promise_no_rate():
    inputs, labels = noise(200)
    copied = learnsynth.train(np.tile(inputs, (10, 1)), np.tile(labels, 10), **TRIGGER)
    inputs, labels = noise(2000)
    columns = {"a": inputs[:, 0], "person": inputs[:, 1] % 40, "label": labels}
    grouped = learnsynth.train(columns, group="person", **TRIGGER)
    for point in (copied.report["working_point"], grouped.report["working_point"]):
        assert point["negatives"] > 150 and point["units"] < 25 and not point["promised"]
