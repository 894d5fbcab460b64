"""Which candidate to build: the most accurate, the knee of the curve, or the smallest good one."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth.learners.pareto import front
from learnsynth.learners.problem import SIGNIFICANT, merit
from learnsynth.training.entries import Entry

_NEAR_TIE = 0.0005
# In standard errors.
_FLATTERY, _TIE_PER_HALVING, _WIDEST_TIE = 0.9, 0.25, 0.75
# The knee gives up no more accuracy than this, plus a share of the comparison's standard error.
_MOST_GIVEN_UP, _NOISE_SHARE = 0.002, 0.5
# Within that, twice the logic must save this share of the errors.
_GAIN_PER_DOUBLING = 0.03
_BISECTIONS, _CLOSE_ENOUGH = 4, 0.95


def most_accurate(entries: Sequence[Entry]) -> Entry:
    """Or, in a statistical tie, the smallest."""
    fair = _fair_accuracies(entries)
    best = entries[int(fair.argmax())]

    def allowance(entry: Entry) -> float:
        halvings = math.log2((1 + best.size) / (1 + entry.size))
        return max(_NEAR_TIE, min(_WIDEST_TIE, _TIE_PER_HALVING * halvings) * entry.noise(best))

    tied = compress(entries, fair >= fair.max() - np.array(list(map(allowance, entries))))
    return min(tied, key=lambda entry: (entry.size, entry.errors))


def _fair_accuracies(entries: Sequence[Entry]) -> np.ndarray:
    """Those that are flattered are marked down, against the best of the others."""
    honest = [entry for entry in entries if not entry.is_flattered]
    best = min(honest, key=lambda entry: entry.errors, default=None)
    return np.array(
        [
            entry.validation_accuracy
            - (_FLATTERY * entry.noise(best) if best and entry.is_flattered else 0)
            for entry in entries
        ]
    )


def rungs_of(entry: Entry, leader: Entry) -> list[Entry]:
    """What is clearly behind the leader is of interest only where it is smaller."""
    most = leader.size if leader.beats(entry, SIGNIFICANT) else math.inf
    return [entry.with_candidate(candidate) for candidate in entry.candidate.ladder(most)]


def curve_of(entries: Sequence[Entry]) -> list[Entry]:
    """Those that are more accurate than all smaller ones, smallest first."""
    return front(entries, lambda entry: (entry.size, entry.errors))


def knee(entries: Sequence[Entry]) -> Entry:
    if entries[0].problem.exact:
        return curve_of(entries)[-1]
    fair = _fair_accuracies(entries)
    noises = np.array([entry.noise(entries[int(fair.argmax())]) for entry in entries])
    is_close = fair.max() - fair <= _MOST_GIVEN_UP + _NOISE_SHARE * noises

    def cost(index: int) -> tuple[float, int]:
        errors, size = (1 - fair[index]) * len(entries[index].right), entries[index].size
        by_share = errors * (1 + _GAIN_PER_DOUBLING * math.log2(1 + size))
        return max(by_share, merit(errors, size)), size

    return entries[min(np.flatnonzero(is_close).tolist(), key=cost)]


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
