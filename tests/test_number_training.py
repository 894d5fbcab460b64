"""The race, selection and budgets on numbers, with a learner whose front is known."""

import math
from dataclasses import dataclass, replace
from unittest.mock import Mock

import numpy as np
import pytest

import learnsynth
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Problem
from learnsynth.learners.registry import LEARNERS, NUMBERS, LearnerSpec
from learnsynth.logic.arithmetic import mux_tree
from learnsynth.options import Options
from learnsynth.training import pipeline
from learnsynth.training.preparation import Inputs

RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.integers(0, 256, (2000, 2)), RANDOM.normal(size=2000)


@dataclass(frozen=True)
class Staircase:
    """The weighted mean of each cell of the first field's top `bits`."""

    problem: Problem
    rows: Rows
    bits: int

    @property
    def size(self):
        return (1 << self.bits) - 1

    @property
    def table(self):
        rows, task = self.rows, self.problem.regression
        is_in = rows.values[:, :1] >> 8 - self.bits == np.arange(1 << self.bits)
        weights = is_in.T * rows.weights + 1e-15
        return task.words(weights @ self.problem.targets[rows.labels] / weights.sum(1)[:, None])

    def predict(self, values):
        return self.table[values[:, 0].astype(int) >> 8 - self.bits]

    def build(self, builder, fields):
        columns = self.problem.regression.encode(self.table, (), 0).tolist()
        return [mux_tree(fields[0][8 - self.bits :], each, builder.mux) for each in columns]

    def refit(self, rows):
        return replace(self, rows=rows)

    def resize(self, size, depth=None):
        return replace(self, bits=min(8, (size + 1).bit_length() - 1))

    def pareto_front(self, most=math.inf):
        return [replace(self, bits=bits) for bits in range(self.bits + 1)]


@pytest.fixture(autouse=True)
def only_staircases(monkeypatch):
    for name in [name for name, spec in LEARNERS.items() if NUMBERS in spec.tasks]:
        monkeypatch.delitem(LEARNERS, name)
    learners = {"unsuited": lambda _: [], "stairs": lambda p: [Staircase(p, p.train, 8)]}
    for name, learn in learners.items():
        spec = LearnerSpec("", tasks=(NUMBERS,), selects_on_validation=False, is_compact=True)
        monkeypatch.setitem(LEARNERS, name, Mock(side_effect=learn, **vars(spec)))


def drafted(labels, weights=None, **options):
    """The learner, and the circuit's value for each code of the first input."""
    inputs = Inputs(X[: len(labels)], labels, sample_weight=weights)
    result = pipeline.train(inputs, Options(jobs=1, task="regression", **options), draft=True)
    design = result.circuit.design
    words = design.answers(np.c_[np.arange(256), np.zeros(256)].astype(np.uint8))
    return result.report.learner, design.schema.task.values(words)


def stairs_in(values):
    return len(np.unique(values, axis=0))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_the_knee_does_not_depend_on_the_labels_units(scale):
    assert stairs_in(drafted(scale * (X[:, 0] // 32 + 0.3 * NOISE))[1]) == 8
    # Beside the labels' variance, the last halvings gain next to nothing, but they halve the error.
    assert stairs_in(drafted(scale * (X[:, 0] // 4 + 0.05 * NOISE))[1]) == 64


def test_an_output_in_small_units_counts_as_much_as_one_in_large():
    labels = np.c_[1e6 * (X[:, 0] // 128 + NOISE / 9), 1e-3 * (X[:, 0] // 32 % 2 + NOISE / 9)]
    assert stairs_in(drafted(labels)[1]) == 8


@pytest.mark.parametrize("labels", [NOISE, np.exp(2 * NOISE)])
def test_noise_gives_the_mean(labels):
    learner, values = drafted(labels)
    assert learner == "constant" and values == pytest.approx(labels.mean(), abs=0.01)


def test_a_signal_in_a_few_rows_is_not_taken_for_noise():
    learner, values = drafted(np.where(X[:, 0] < 2, 1000, 0) + NOISE)
    assert learner == "stairs" and values[0] == pytest.approx(1000, abs=2)


def test_rows_that_recur_count_each_time():
    inputs = np.c_[X[:, 0] // 64 * 85, X[:, 1] // 255]
    labels = X[:, 0] // 64 * 10 + 100 * (NOISE > 0)
    result = pipeline.train(Inputs(inputs, labels), Options(jobs=1, task="regression"), draft=True)
    assert result.report.learner == "stairs"


def test_weights_move_the_answers():
    is_high = X[:, 1] % 2
    _, values = drafted(X[:, 0] // 128 * 10 + 4 * is_high + NOISE / 9, 1 + 2 * is_high)
    assert values[[0, 255], 0] == pytest.approx([3, 13], abs=0.2)


@pytest.mark.parametrize(
    ("bound", "stairs"),
    [({"max_rmse": 5}, 16), ({"max_error": 9}, 16), ({"max_error": 7}, 32), ({"max_rmse": 90}, 1)],
)
def test_a_bound_gives_the_smallest_circuit_within_it(bound, stairs):
    """Stairs of 16 codes have an RMSE of 4.6, and a worst error of about 8."""
    model = learnsynth.train(X, X[:, 0] + NOISE / 99, jobs=1, max_ands=2000, **bound)
    errors = model.predict(X) - X[:, 0]
    assert stairs_in(model.predict(X)) == stairs
    assert np.abs(errors).max() <= bound.get("max_error", math.inf)


def test_a_bound_out_of_reach_is_refused_with_the_best():
    with pytest.raises(learnsynth.InputError, match=r"validation rows; the best has 1\.\d+;"):
        learnsynth.train(X, X[:, 0] + NOISE, jobs=1, max_rmse=0.5)
    with pytest.raises(learnsynth.InputError, match="within --max-ands 12 reaches it on the rows"):
        learnsynth.train(X, X[:, 0] + NOISE, jobs=1, max_error=8, max_ands=12)
