"""Which candidate to build: the knee of the Pareto front, or the smallest that is good enough."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import task
from learnsynth.learners.pareto import front
from learnsynth.learners.problem import merit
from learnsynth.learners.registry import LEARNERS
from learnsynth.learners.size_estimates import size_of_gates
from learnsynth.learners.vote.search import judged_cost
from learnsynth.training.race import Entry, Race
from learnsynth.training.tuning import Tuned

# The search for the smallest circuit ends after so many bisections, or within this ratio.
_BISECTIONS, _CLOSE_ENOUGH = 4, 0.95

_CONSTANT = (
    "No learner beat the most common class significantly, so the circuit is a constant "
    "that always gives that class. More rows or other inputs may help. If the rows are a table "
    "that is to be met, --min-accuracy 1 fits every one."
)
_JUDGED = (
    "{:,} validation rows are too few to choose by. Circuits were compared by their regret: the "
    "accuracy that a cross-validated ensemble expects them to lose to it, on synthetic rows."
)


@dataclass(frozen=True)
class Selection:
    """`first` is to be built, and `second`, of another learner, if that one falls short.

    `unconstrained` is the most accurate entry as it was before any cut to the goal. `sizes` are
    all the entries that a size was chosen among, and `is_judged` says that a teacher chose.
    """

    first: Entry
    second: Entry | None
    unconstrained: Entry
    sizes: Sequence[Entry] = ()
    notes: Sequence[str] = ()
    is_judged: bool = False


def select(race: Race) -> Selection:
    problem, options = race.problem, race.problem.options
    if race.found_nothing and options.reject_rate is None and options.min_accuracy is None:
        constant = Entry.majority(problem)
        return Selection(constant, None, constant, notes=[_CONSTANT])
    entries = list(race.entries.values())
    unconstrained = min(race.uncut, key=lambda entry: (entry.errors, entry.size))
    if options.min_accuracy is None and race.is_judged:
        with task("Choosing a size"):
            return _select_by_teacher(entries, unconstrained)
    # A learner that can fit every row has already chosen how much of that to keep.
    has_sizes = (
        options.min_accuracy is not None or options.learner == "auto" or not _can_fit(entries[0])
    )
    fronts = []
    if problem.goal.limit is None and has_sizes:
        with task("Choosing a size"):
            fronts = [_sizes_of(entry, race.leader) for entry in entries]
    sizes = [entry for each in fronts for entry in each]
    if options.min_accuracy is not None and fronts:
        with task("Searching for the smallest"):
            first, *others = smallest_reaching(fronts, options.min_accuracy)
        return Selection(first, next(iter(others), None), unconstrained, sizes)
    first = knee(sizes or entries)
    if not problem.goal.is_bounded:
        return Selection(shortest_description(first, entries), None, unconstrained, sizes)
    others = [entry for entry in sizes or entries if entry.learner != first.learner]
    return Selection(first, knee(others) if others else None, unconstrained, sizes)


def _select_by_teacher(entries: Sequence[Entry], unconstrained: Entry) -> Selection:
    """The entry or size that the teacher of a small table expects most of, for its logic."""
    problem = unconstrained.problem

    def cost(entry: Entry) -> float:
        return judged_cost(problem, entry.regret, entry.size)

    # Pruning takes time, and seldom brings a circuit nearer to the teacher.
    bar = min(map(cost, entries))
    sizes: list[Entry] = []
    for entry in entries:
        has_sizes = problem.goal.limit is None and entry.regret <= bar
        sizes += map(entry.with_candidate, entry.candidate.pareto_front()) if has_sizes else [entry]
    first = min(sizes, key=cost)
    others = [each for each in sizes if each.learner != first.learner and problem.goal.is_bounded]
    notes = [_JUDGED.format(len(problem.valid))] * (len(sizes) > 1)
    return Selection(first, min(others, key=cost, default=None), unconstrained, sizes, notes, True)


def _sizes_of(entry: Entry, leader: Entry) -> list[Entry]:
    """Its Pareto front. What is clearly behind the leader matters only where it is smaller."""
    most = leader.size if leader.against(entry).is_better() else math.inf
    return [entry.with_candidate(candidate) for candidate in entry.candidate.pareto_front(most)]


def curve_of(entries: Sequence[Entry], *, by_regret: bool = False) -> list[Entry]:
    """Those that are more accurate than all smaller ones, smallest first."""
    return front(entries, lambda entry: (entry.size, entry.regret if by_regret else entry.errors))


def knee(entries: Sequence[Entry]) -> Entry:
    """Of the entries that are about as accurate as the best, the one of the best `merit`.

    Where every row is to be fitted, it is the smallest of the most accurate.
    """
    if entries[0].problem.exact:
        return curve_of(entries)[-1]
    accuracies = _debiased_accuracies(entries)
    best = entries[int(accuracies.argmax())]
    noises = np.array([entry.against(best).standard_error for entry in entries])
    is_close = accuracies.max() - accuracies <= Tuned.tolerance + Tuned.noise_tolerance * noises

    def cost(index: int) -> tuple[float, int]:
        size = entries[index].size
        return merit((1 - accuracies[index]) * len(best.losses), size), size

    return entries[min(np.flatnonzero(is_close).tolist(), key=cost)]


def _debiased_accuracies(entries: Sequence[Entry]) -> np.ndarray:
    """Those that have a selection bias are marked down, against the best of the others."""
    unbiased = (entry for entry in entries if not entry.is_biased)
    best = min(unbiased, key=lambda entry: entry.errors, default=None)
    noises = [e.against(best).standard_error if best and e.is_biased else 0 for e in entries]
    accuracies = np.array([entry.validation_accuracy for entry in entries])
    return accuracies - Tuned.selection_bias * np.array(noises)


def shortest_description(chosen: Entry, entries: Sequence[Entry]) -> Entry:
    """On clean data, the entry whose refit takes the fewest gates plus a price for each wrong row.

    A rare case that `chosen` misses shows only among all the rows. Those of the estimate stay out.
    """
    problem = chosen.problem
    # Errors are few only beside the rows: four in twenty are noise.
    few = min(Tuned.few_errors, Tuned.clean_error * len(problem.valid))
    if problem.exact or problem.stop or chosen.errors > few or not _can_fit(chosen):
        return chosen
    rivals = [
        entry
        for entry in entries
        if entry is not chosen and _can_fit(entry) and entry.errors <= chosen.errors + few
    ]
    rows = problem.train + problem.valid

    def length(entry: Entry) -> int:
        fitted = entry.refit(rows)
        errors = round((1 - problem.accuracy_of(fitted, rows)) * rows.weights.sum())
        return fitted.size + size_of_gates(Tuned.gates_per_error * errors, problem.goal)

    return min([chosen, *rivals], key=length) if rivals else chosen


def _can_fit(entry: Entry) -> bool:
    return LEARNERS[entry.learner].fits_every_row


def reaches(entry: Entry, accuracy: float) -> bool:
    if accuracy == 1:
        return not entry.losses.any()
    return entry.validation_accuracy >= accuracy - 1e-12


def smallest_reaching(fronts: Sequence[Sequence[Entry]], accuracy: float) -> list[Entry]:
    """The smallest of each front that reaches the accuracy, smallest first."""
    brackets = []
    for sizes in fronts:
        good = next((entry for entry in sizes if reaches(entry, accuracy)), None)
        if good is not None:
            poor = max((entry.size for entry in sizes if entry.size < good.size), default=0)
            brackets.append((poor, good))
    if not brackets:
        best = max((entry for each in fronts for entry in each), key=lambda entry: -entry.errors)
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
