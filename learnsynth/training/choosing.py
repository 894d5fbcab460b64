"""Which candidate to build: the most accurate, the knee of the curve, or the smallest good one."""

import math
from collections.abc import Sequence

import numpy as np

from learnsynth.base.errors import InputError
from learnsynth.learners.fronts import front
from learnsynth.learners.problem import merit
from learnsynth.training.race import Entry

_NEAR_TIE = 0.0005
# The knee gives up no more accuracy than this, plus a share of the comparison's standard error.
_MOST_GIVEN_UP, _NOISE_SHARE = 0.002, 0.5
# Within that, twice the logic must save this share of the errors.
_GAIN_PER_DOUBLING = 0.03
_BISECTIONS, _CLOSE_ENOUGH = 4, 0.95


def most_accurate(entries: Sequence[Entry]) -> Entry:
    """Or, in a near tie, the smallest."""
    best = max(entry.validation_accuracy for entry in entries)
    tied = [entry for entry in entries if entry.validation_accuracy >= best - _NEAR_TIE]
    return min(tied, key=lambda entry: (entry.size, entry.errors))


def rungs_of(entry: Entry) -> list[Entry]:
    return [entry.with_candidate(candidate) for candidate in entry.candidate.ladder()]


def curve_of(entries: Sequence[Entry]) -> list[Entry]:
    """Those that are more accurate than all smaller ones, smallest first."""
    return front(entries, lambda entry: (entry.size, entry.errors))


def knee(entries: Sequence[Entry]) -> Entry:
    curve = curve_of(entries)
    best = curve[-1]
    if best.problem.exact:
        return best
    weights = best.problem.valid.weights

    def is_close(entry: Entry) -> bool:
        # Only the rows on which two candidates differ add noise to their comparison.
        noise = np.linalg.norm(weights[entry.right != best.right]) / weights.sum()
        given_up = best.validation_accuracy - entry.validation_accuracy
        return bool(given_up <= _MOST_GIVEN_UP + _NOISE_SHARE * noise)

    def cost(entry: Entry) -> float:
        by_share = entry.errors * (1 + _GAIN_PER_DOUBLING * math.log2(1 + entry.size))
        return max(by_share, merit(entry.errors, entry.size))

    return min(filter(is_close, curve), key=cost)


def reaches(entry: Entry, accuracy: float) -> bool:
    if accuracy == 1:
        return bool(entry.right.all())
    return entry.validation_accuracy >= accuracy - 1e-12


def smallest_reaching(ladders: Sequence[Sequence[Entry]], accuracy: float) -> list[Entry]:
    """The smallest of each ladder that reaches the accuracy, smallest first."""
    brackets = []
    for ladder in ladders:
        good = next((rung for rung in ladder if reaches(rung, accuracy)), None)
        if good is not None:
            poor = max((rung.size for rung in ladder if rung.size < good.size), default=0)
            brackets.append((poor, good))
    if not brackets:
        best = max((rung for each in ladders for rung in each), key=lambda rung: -rung.errors)
        raise not_reached(accuracy, best.validation_accuracy, best.problem.exact)
    found: list[Entry] = []
    for poor, good in sorted(brackets, key=lambda bracket: bracket[1].size):
        may_win = all(poor < each.size for each in found)
        found.append(_bisect(poor, good, accuracy) if may_win else good)
    return sorted(found, key=lambda entry: entry.size)


def not_reached(accuracy: float, best: float, exact: bool) -> InputError:
    rows, remedy = (
        ("the rows given", "look for equal rows with different labels, or ask for less")
        if exact
        else ("the validation rows", "ask for less, or raise --effort")
    )
    return InputError(
        f"--min-accuracy {accuracy:g}: no circuit that was found reaches it on {rows}; "
        f"the best has {math.floor(best * 1e4) / 1e4:g}; {remedy}"
    )


def _bisect(poor: int, good: Entry, accuracy: float) -> Entry:
    """`poor` is a size that did not reach the accuracy."""
    problem, enough = good.problem, good.size
    for _ in range(_BISECTIONS):
        if problem.stop or poor + 1 >= enough or poor >= _CLOSE_ENOUGH * enough:
            break
        middle = (poor + enough) // 2
        trial = good.with_candidate(good.candidate.resize(middle, problem.goal.max_depth))
        if reaches(trial, accuracy) and trial.size < good.size:
            good, enough = trial, trial.size
        else:
            poor = middle
    return good
