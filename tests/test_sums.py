"""The search for sums of fields, and the learners that read them."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from support import random_bits

from learnsynth.hardware.batch_simulation import CompiledSimulator
from learnsynth.learners.problem import netlist_of
from learnsynth.learners.sums.forest import BINS, best_cuts
from learnsynth.learners.terms import ScoreTerm, price_of
from learnsynth.options import Options
from learnsynth.training.preparation import Inputs, prepare
from learnsynth.training.race import run_learner, run_race
from learnsynth.training.selection import select


def problem_of(data, labels=None, **options):
    return prepare(Inputs(data, labels), Options(jobs=1, **options)).problem


def linear_table(classes, rows=6000):
    """Eight of ten numbers matter."""
    random = np.random.default_rng(classes)
    x, slopes = random.normal(size=(rows, 10)).round(2), random.normal(size=(10, classes))
    return x, (x[:, :8] @ slopes[:8] + random.gumbel(size=(rows, classes))).argmax(axis=1)


def band(rows=4000):
    """No additive model tells whether two numbers are close."""
    x = np.random.default_rng(0).integers(16, size=(rows, 6))
    return x, abs(x[:, 1] - x[:, 4]) < 4


def fields_of(term):
    return [part.parts[0].index for part in term.parts]


def accuracy_of_scores(problem):
    scores = np.zeros((problem.classes, len(problem.valid)))
    for term in problem.derived_terms:
        scores[term.label] = term.step * term.values(problem.valid.values) + term.bias
    return problem.accuracy(scores.argmax(axis=0), problem.valid)


def accuracy_of_regression(problem):
    train, valid = problem.train, problem.valid
    model = LogisticRegression().fit(train.values / 100 - 4, train.labels)
    return model.score(valid.values / 100 - 4, valid.labels)


def test_the_best_cut_of_each_column_in_each_node():
    random = np.random.default_rng(0)
    columns = random.integers([[BINS], [5], [1]], size=(3, 300)).astype(np.uint8)
    labels = (columns[0] // 9 + random.integers(2, size=300)).astype(np.int64)
    nodes = [np.flatnonzero(random.random(300) < share) for share in (0.02, 0.2, 1)]

    def information(rows):
        return len(rows) * entropy(np.bincount(labels[rows])) if len(rows) else 0

    gains, cuts = best_cuts(columns, labels, nodes)
    for (index, node), gain in np.ndenumerate(gains):
        rows, sides = nodes[node], columns[index, nodes[node]] <= np.arange(BINS)[:, None]
        left = np.array([information(rows[side]) + information(rows[~side]) for side in sides])
        assert gain == pytest.approx(information(rows) - left.min(), abs=1e-9)
        assert left[cuts[index, node]] == pytest.approx(left.min())


@pytest.mark.parametrize(("classes", "luts"), [(2, 150), (3, 400)])
def test_a_linear_table_gets_scores_as_good_as_a_logistic_regression(classes, luts):
    problem = problem_of(*linear_table(classes), max_luts=luts)
    terms = problem.derived_terms
    assert [term.label for term in terms] == ([1] if classes == 2 else [0, 1, 2])
    assert max(max(fields_of(term)) for term in terms) < 8
    assert price_of(terms, 6) < 0.7 * luts
    assert accuracy_of_scores(problem) > accuracy_of_regression(problem) - 0.015


def test_a_score_reads_curves_categories_and_missing_values():
    random = np.random.default_rng(0)
    x, kinds = random.normal(size=(5, 6000)).round(2), random.integers(7, size=6000)
    is_missing = random.random(6000) < 0.3
    odds = x[:3].sum(axis=0) + 2 * abs(x[3]) + np.where(is_missing, 2, x[4]) + kinds * 3 % 7 - 5
    labels = odds + random.logistic(size=6000) > 0
    columns = {f"x{index}": x[index] for index in range(4)}
    columns |= {"gappy": pa.array(x[4], mask=is_missing), "kind": np.array(list("abcdefg"))[kinds]}
    problem = problem_of(pa.table(columns), labels, max_luts=200)
    (term,) = problem.derived_terms
    assert set(fields_of(term)) == set(range(len(problem.encoding.fields)))
    assert accuracy_of_scores(problem) > ((odds > 0) == labels).mean() - 0.03


def test_a_band_gets_the_difference_of_its_two_fields():
    (term,) = problem_of(*band()).derived_terms
    assert sorted(fields_of(term)) == [1, 4]
    assert sorted(term.weights) == [-1, 1]


def test_noise_and_bits_get_no_sums():
    random = np.random.default_rng(0)
    for rows in (80, 300, 3000):
        x = random.normal(size=(rows, 12)).round(2)
        assert not problem_of(x, random.integers(2, size=rows)).derived_terms
    bits = random_bits(2000, 21)
    assert not problem_of(bits, bits.sum(axis=1) > 10).derived_terms


def test_sums_keep_to_the_goal():
    table = linear_table(2)
    (free,), (small,) = (problem_of(*table, max_gates=each).derived_terms for each in (999, 220))
    assert price_of([small], 2) <= 154 < price_of([free], 2)
    limit = free.depth(2)
    assert all(
        2 * term.depth(2) <= limit for term in problem_of(*table, max_depth=limit).derived_terms
    )


@pytest.mark.parametrize("learner", ["vote", "id3"])
def test_a_learner_reads_a_score_and_its_circuit_keeps_to_the_training_range(learner):
    problem = problem_of(*linear_table(2), max_luts=120, effort=0.1)
    candidate, encoding = run_learner(problem, learner).candidate, problem.encoding
    assert isinstance(problem.derived_terms[0], ScoreTerm)
    assert problem.accuracy_of(candidate, problem.valid) > accuracy_of_regression(problem) - 0.015

    widths = np.array([field.width for field in encoding.fields])
    values = np.random.default_rng(0).integers(1 << widths, size=(2000, 10)).astype(encoding.dtype)
    clipped = values.clip(problem.train.values.min(axis=0), problem.train.values.max(axis=0))
    simulated = CompiledSimulator(netlist_of(candidate.build, encoding), encoding)(values)
    assert (values != clipped).any(axis=1).mean() > 0.5
    assert (simulated.ravel() == candidate.predict(clipped)).all()


def test_a_vote_that_is_shrunk_below_the_price_of_its_sum_starts_anew():
    problem = problem_of(*linear_table(2), max_luts=120, effort=0.1, augment=False)
    size = price_of(problem.derived_terms, 6) // 2
    smaller = run_learner(problem, "vote").candidate.resize(size)
    assert 0 < smaller.size <= size
    assert problem.accuracy_of(smaller, problem.valid) > 0.7


@pytest.mark.parametrize("slopes", [(1, 1, 1, 1, 0), (1, 0, -2, 1, 0)])
def test_a_threshold_on_a_plain_sum_takes_no_tables_and_makes_no_errors(slopes):
    x = np.random.default_rng(0).integers(16, size=(3000, 5))
    problem = problem_of(x, x @ slopes > np.median(x @ slopes))
    (term,) = problem.derived_terms
    assert not any(part.price(6) for part in term.parts)
    assert not run_learner(problem, "id3").losses.any()


def endgame(random):
    """The last board of a random game of noughts and crosses, and whether the crosses won."""
    board = np.full((3, 3), "b")
    for turn, cell in enumerate(random.permutation(9)):
        board.flat[cell] = player = "xo"[turn % 2]
        lines = [*board, *board.T, board.diagonal(), board[::-1].diagonal()]
        if any((line == player).all() for line in lines):
            return (*board.ravel().tolist(), player == "x")
    return (*board.ravel().tolist(), False)


def test_a_rule_that_a_long_sum_only_mimics_is_still_found():
    random = np.random.default_rng(0)
    games = dict.fromkeys(endgame(random) for _ in range(3000))
    problem = problem_of(
        pa.table(dict(zip([*"abcdefghi", "label"], zip(*games, strict=True), strict=True)))
    )
    assert isinstance(problem.derived_terms[0], ScoreTerm)
    chosen = select(run_race(problem)).first
    assert chosen.size < 70 and chosen.validation_accuracy > 0.99
