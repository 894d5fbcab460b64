"""Which candidate to build: the most accurate, the knee of the front, or the smallest good one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import task
from learnsynth.learners.bitwise import Bitwise
from learnsynth.learners.pareto import front
from learnsynth.learners.problem import merit
from learnsynth.learners.size_estimates import size_of_gates
from learnsynth.training.race import Entry, Race

_NEAR_TIE = 0.0005
# In standard errors.
_BIAS, _TIE_PER_HALVING, _WIDEST_TIE = 0.9, 0.25, 0.75
# The knee gives up no more accuracy than this, plus a share of the comparison's standard error.
_MOST_GIVEN_UP, _NOISE_SHARE = 0.002, 0.5
# Within that, twice the logic must save this share of the errors.
_GAIN_PER_DOUBLING = 0.03
_BISECTIONS, _CLOSE_ENOUGH = 4, 0.95


_CONSTANT = (
    "No learner beat the most common class by more than chance, so the circuit is a constant "
    "that always gives that class. More rows or other inputs may help. If the rows are a table "
    "that is to be met, --min-accuracy 1 fits every one."
)


@dataclass(frozen=True)
class Selection:
    """`first` is to be built, and `second`, of another learner, if that one falls short.

    `unconstrained` is the most accurate entry as it was before any cut to the goal. `sizes` are
    all the entries that a size was chosen among.
    """

    first: Entry
    second: Entry | None
    unconstrained: Entry
    sizes: Sequence[Entry] = ()
    notes: Sequence[str] = ()


def select(race: Race) -> Selection:
    problem, options = race.problem, race.problem.options
    if race.found_nothing and options.reject_rate is None and options.min_accuracy is None:
        constant = Entry.majority(problem)
        return Selection(constant, None, constant, notes=[_CONSTANT])
    entries = list(race.entries.values())
    unconstrained = min(race.uncut, key=lambda entry: (entry.errors, entry.size))
    # A tree learner that is named has chosen its own size, on the same rows.
    has_sizes = options.min_accuracy is not None or options.learner in ("auto", "vote")
    if problem.goal.limit is not None or not has_sizes:
        first = most_accurate(entries)
        others = [entry for entry in entries if entry.learner != first.learner]
        return Selection(first, most_accurate(others) if others else None, unconstrained)

    with task("Choosing a size"):
        ladders = [rungs_of(entry, race.leader) for entry in entries]
        sizes = [rung for ladder in ladders for rung in ladder]
        if options.min_accuracy is not None:
            first, *others = smallest_reaching(ladders, options.min_accuracy)
            return Selection(first, next(iter(others), None), unconstrained, sizes)
    first = knee(sizes)
    if not problem.goal.is_bounded:
        return Selection(settled(first, entries), None, unconstrained, sizes)
    others = [entry for entry in sizes if entry.learner != first.learner]
    return Selection(first, knee(others) if others else None, unconstrained, sizes)


def most_accurate(entries: Sequence[Entry]) -> Entry:
    """Or, in a statistical tie, the smallest."""
    fair = _fair_accuracies(entries)
    best = entries[int(fair.argmax())]

    def allowance(entry: Entry) -> float:
        halvings = math.log2((1 + best.size) / (1 + entry.size))
        return max(
            _NEAR_TIE,
            min(_WIDEST_TIE, _TIE_PER_HALVING * halvings) * entry.against(best).standard_error,
        )

    tied = compress(entries, fair >= fair.max() - np.array(list(map(allowance, entries))))
    return min(tied, key=lambda entry: (entry.size, entry.errors))


def _fair_accuracies(entries: Sequence[Entry]) -> np.ndarray:
    """Those that have a selection bias are marked down, against the best of the others."""
    honest = [entry for entry in entries if not entry.is_biased]
    best = min(honest, key=lambda entry: entry.errors, default=None)
    return np.array(
        [
            entry.validation_accuracy
            - (_BIAS * entry.against(best).standard_error if best and entry.is_biased else 0)
            for entry in entries
        ]
    )


def rungs_of(entry: Entry, leader: Entry) -> list[Entry]:
    """What is clearly behind the leader is of interest only where it is smaller."""
    most = leader.size if leader.against(entry).is_better() else math.inf
    return [entry.with_candidate(candidate) for candidate in entry.candidate.ladder(most)]


def curve_of(entries: Sequence[Entry]) -> list[Entry]:
    """Those that are more accurate than all smaller ones, smallest first."""
    return front(entries, lambda entry: (entry.size, entry.errors))


def knee(entries: Sequence[Entry]) -> Entry:
    if entries[0].problem.exact:
        return curve_of(entries)[-1]
    fair = _fair_accuracies(entries)
    noises = np.array(
        [entry.against(entries[int(fair.argmax())]).standard_error for entry in entries]
    )
    is_close = fair.max() - fair <= _MOST_GIVEN_UP + _NOISE_SHARE * noises

    def cost(index: int) -> tuple[float, int]:
        errors, size = (1 - fair[index]) * len(entries[index].losses), entries[index].size
        by_share = errors * (1 + _GAIN_PER_DOUBLING * math.log2(1 + size))
        return max(by_share, merit(errors, size)), size

    return entries[min(np.flatnonzero(is_close).tolist(), key=cost)]


def reaches(entry: Entry, accuracy: float) -> bool:
    if accuracy == 1:
        return not entry.losses.any()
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


# A contender errs on at most this share of the validation rows, and on so many more than the knee.
_CLEAN, _MORE_ERRORS = 0.02, 4
# About what it takes to describe one wrong row.
_GATES_PER_ERROR = 4


def settled(knee: Entry, entries: Sequence[Entry]) -> Entry:
    """The contender whose refit gives the shortest description of the rows: gates and errors.

    The rows of the estimate stay out, so that it holds for the contender that is kept.
    """
    problem = knee.problem

    def contends(entry: Entry) -> bool:
        is_close = entry.errors <= min(_CLEAN * len(problem.valid), knee.errors + _MORE_ERRORS)
        return is_close and isinstance(entry.candidate, Bitwise)

    others = [each for each in entries if each is not knee and contends(each)]
    is_clean = contends(knee) and knee.errors <= _MORE_ERRORS
    if problem.exact or problem.stop or not others or not is_clean:
        return knee
    rows = problem.train + problem.valid

    def description(entry: Entry) -> int:
        fitted = entry.refit(rows)
        errors = round((1 - problem.accuracy_of(fitted, rows)) * rows.weights.sum())
        return fitted.size + size_of_gates(_GATES_PER_ERROR * errors, problem.goal)

    return min([knee, *others], key=description)
