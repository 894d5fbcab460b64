"""`vote` as a learner, from rows to a candidate."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits
from support import as_integers, evaluate, make_problem, sums
from test_vote_parts import GOALS, input_bits, numbers

import learnsynth
from learnsynth._utils.cancel import Stop
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import netlist_of
from learnsynth.learners.vote.search import learn_vote
from learnsynth.learners.vote.tuning import Tuned

pytestmark = pytest.mark.usefixtures("no_sums")


def problem_of(values, labels, encoding, limit, arity=6, **settings):
    rows = Rows(values.reshape(len(values), -1).astype(np.uint8), labels, np.ones(len(labels)))
    held_out = np.arange(len(rows)) >= min(len(rows) * 3 // 4, settings.pop("train", len(rows)))
    goal = replace(GOALS[arity], limit=limit)
    return make_problem(
        encoding, labels.max() + 1, rows[~held_out], rows[held_out], goal=goal, **settings
    )


def learn(problem):
    return list(learn_vote(problem))[-1]


@pytest.fixture(scope="module")
def digits():
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return learn(problem_of(images[order], labels[order], numbers(64, 5), 300, effort=0.25))


def test_digits_in_300_luts(digits):
    problem = digits.data.problem
    assert 270 <= digits.size <= 300
    assert problem.accuracy_of(digits, problem.valid) > 0.92


def test_its_netlist_gives_its_answers_on_any_input(digits):
    values = np.random.default_rng(0).integers(0, 32, (300, 64), np.uint8)
    netlist = netlist_of(digits.build, digits.data.problem.encoding)
    assert (as_integers(evaluate(netlist, input_bits(values, 5))) == digits.predict(values)).all()


@pytest.mark.parametrize("size", [0, 60, 280, 450])
def test_resizing_lands_just_within_the_size(digits, size):
    assert 0.8 * size <= digits.resize(size).size <= size


def test_resizing_keeps_to_a_depth(digits):
    def depth(vote):
        network = vote.circuit.network
        return int(network.levels[network.voters()].max()) - 1 + vote.circuit.decoder.depth

    problem, shallow = digits.data.problem, digits.resize(300, depth(digits) - 3)
    assert depth(shallow) <= depth(digits) - 3
    assert problem.accuracy_of(shallow, problem.valid) > 0.7


def test_it_shrinks_to_its_size_after_time_is_up():
    problem = problem_of(*sums(2000), numbers(5, 4), 200, 2, effort=0.1, augment=False)
    stop = Stop()
    vote = learn(replace(problem, stop=stop))
    stop.reason = "time limit"
    assert 0 < vote.resize(vote.size // 2).size <= vote.size // 2


def test_without_a_budget_more_logic_gives_more_accuracy():
    problem = problem_of(*sums(4000), numbers(5, 4), None, effort=0.1, augment=False)
    front = learn(problem).pareto_front()
    accuracies = [problem.accuracy_of(point, problem.valid) for point in front]
    assert len(front) >= 4 and front[0].size <= 12
    assert max(accuracies) > max(0.9, accuracies[0] + 0.03)


@pytest.mark.parametrize(("luts_a_class", "largest"), [(0, 300), (100, 600)])
def test_the_climb_ends_at_what_the_effort_pays_for_or_the_classes_need(
    luts_a_class, largest, monkeypatch
):
    monkeypatch.setattr(Tuned, "luts_per_class", luts_a_class)
    monkeypatch.setattr(Tuned, "max_work_times_luts", 1e8)
    monkeypatch.setattr(Tuned, "min_gain_per_doubling", -10)
    problem = problem_of(*sums(4000, classes=6), numbers(5, 4), None, effort=0.1, augment=False)
    assert learn(problem).pareto_front()[-1].params.size == largest


def bars(rows, seed=0):
    """A bar that lies or stands, near the middle of a noisy image."""
    random = np.random.default_rng(seed)
    images, labels = random.random((rows, 16, 16)) < 0.12, np.arange(rows) % 2
    for image, label in zip(images, labels, strict=True):
        line, start = random.integers(5, 11), random.integers(3, 8)
        (image.T if label else image)[line, start : start + 6] = True
    return images, labels


def test_warps_are_taken_where_they_help():
    problem = problem_of(*bars(1500), numbers(256, 1, (16, 16)), 100, train=250)
    unaugmented = replace(problem, options=replace(problem.options, augment=False))
    chosen, plain = learn(problem), learn(unaugmented)
    assert chosen.settings["augment"] and not plain.settings["augment"]
    assert (
        problem.accuracy_of(chosen, problem.valid)
        > problem.accuracy_of(plain, problem.valid) + 0.03
    )


def test_warps_are_left_where_they_harm():
    images = np.random.default_rng(0).integers(0, 2, (3000, 40, 40))
    labels = (images[:, ::19, ::19].sum(axis=(1, 2)) > 4).astype(int)
    problem = problem_of(images, labels, numbers(1600, 1, (40, 40)), 30)
    vote = learn(problem)
    # No one pixel is worth a whole vote here, so the first votes must be weaker ones.
    assert problem.accuracy_of(vote, problem.valid) > 0.85
    assert not vote.settings["augment"]


def test_the_bytes_do_not_depend_on_the_jobs(tmp_path):
    for jobs in (1, 2):
        options = {"learner": "vote", "max_ands": 400, "effort": 0.3, "jobs": jobs}
        learnsynth.train(*sums(500), **options).save(tmp_path / str(jobs))
    first, second = ((tmp_path / jobs / "model.json").read_bytes() for jobs in "12")
    assert first == second
