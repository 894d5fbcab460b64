"""From a chosen candidate to its circuit: the last fit, the working point, and the budget."""

import math
from dataclasses import dataclass
from functools import cached_property

from learnsynth._utils.progress import task
from learnsynth.data.rows import Rows
from learnsynth.hardware.targets import UNIT_NAMES
from learnsynth.learners.problem import SIGNIFICANT, Candidate, Problem
from learnsynth.training.budget import BudgetSearch, Round, too_small
from learnsynth.training.calibrating import WorkingPoint, at_working_point
from learnsynth.training.entries import Entry
from learnsynth.training.freezing import Freezer, Frozen
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared
from learnsynth.training.rejecting import Rejection

# A circuit that was resized beyond this ratio needs its accuracy estimated again.
_RESIZED = 0.8
# What "more logic" is tried with, where a learner was held to the budget from the start.
_MUCH_MORE, _FEWEST_MORE = 8, 200


@dataclass(frozen=True)
class Finished:
    entry: Entry
    search: BudgetSearch
    final: Round

    @cached_property
    def as_built(self) -> Entry:
        """The candidate that has seen no held-out row and is most like the final one."""
        entry, final = self.entry, self.final
        if self.search.start is entry.candidate:
            return entry.with_candidate(final.candidate)
        smaller, larger = sorted([self.search.start.size, final.candidate.size])
        if smaller >= _RESIZED * larger and final.depth_asked == entry.problem.goal.max_depth:
            return entry
        return entry.with_candidate(entry.candidate.resize(final.candidate.size, final.depth_asked))


def finish(
    entry: Entry,
    uncut: Entry,
    prepared: Prepared,
    options: Options,
    point: WorkingPoint | None,
    rejection: Rejection | None,
) -> Finished:
    """Raises `InputError` if the goal is too small for a useful circuit from this learner.

    `uncut` is the most accurate entry of the race, as it was before any cut to the goal.
    """
    problem, split = entry.problem, prepared.split
    freezer = Freezer(entry.learner, prepared, options, rejection)

    def freeze(candidate: Candidate) -> Frozen:
        return freezer(at_working_point(candidate, point))

    # After a last fit, no rows would be left to show that an accuracy is reached.
    start = last_fit(entry, split.last_fit if options.min_accuracy is None else None)
    search = BudgetSearch(start, entry.wanted, problem.goal, freeze, problem.stop)
    final = search.run()
    if problem.goal.is_bounded and options.min_accuracy is None:
        _refuse_useless(entry, final.candidate, uncut, split.all_fitted)
    return Finished(entry, search, final)


def last_fit(entry: Entry, rows: Rows | None) -> Candidate:
    problem, candidate = entry.problem, entry.candidate
    if rows is None or problem.stop:
        return candidate
    with task(f"Fitting all rows with {entry.learner}"):
        refitted = candidate.refit(rows)
    return max(candidate, refitted, key=lambda each: problem.accuracy_of(each, rows))


def _refuse_useless(entry: Entry, final: Candidate, uncut: Entry, rows: Rows) -> None:
    """Where more logic would not help either, the data are at fault and not the budget."""
    problem, larger = entry.problem, uncut
    if _beats_majority(problem, final, rows):
        return
    if not _beats_majority(problem, larger.candidate, problem.valid):
        size = max(_MUCH_MORE * (problem.goal.limit or 0), _FEWEST_MORE)
        larger = entry.with_candidate(entry.candidate.resize(size))
    if larger.size > final.size and _beats_majority(problem, larger.candidate, problem.valid):
        majority = problem.accuracy(problem.majority_answers(problem.valid), problem.valid)
        size_text = f"{larger.size:,} {UNIT_NAMES[problem.goal.unit]}"
        raise too_small(
            problem.goal,
            f"none was found that beats the most common answer ({majority:.1%}), where about "
            f"{size_text} give {larger.validation_accuracy:.1%}",
        )


def _beats_majority(problem: Problem, candidate: Candidate, rows: Rows) -> bool:
    """By more than chance, unless the rows are all that there is."""
    own, usual = (
        problem.right(answers, rows)
        for answers in (candidate.predict(rows.values), problem.majority_answers(rows))
    )
    won, lost = rows.weights[own & ~usual].sum(), rows.weights[usual & ~own].sum()
    return bool(won - lost > (0 if problem.exact else SIGNIFICANT * math.sqrt(won + lost)))
