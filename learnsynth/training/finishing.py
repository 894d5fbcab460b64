"""From a chosen candidate to its circuit: the last fit, the working point, and the budget."""

import math
from dataclasses import dataclass
from functools import cached_property

from learnsynth.base.progress import task
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Candidate, as_scoring
from learnsynth.targets.goal import UNIT_NAMES
from learnsynth.training.budget import BudgetSearch, Round, too_small
from learnsynth.training.calibrating import WorkingPoint
from learnsynth.training.freezing import Freezer, Frozen
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared
from learnsynth.training.race import Entry

# A circuit that was cut below this share needs its accuracy estimated again.
_CUT_HARD = 0.8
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
        if final.candidate.size >= _CUT_HARD * entry.size:
            return entry
        return entry.with_candidate(entry.candidate.resize(final.candidate.size, final.depth_asked))


def finish(
    entry: Entry, prepared: Prepared, options: Options, point: WorkingPoint | None
) -> Finished:
    """Raises `InputError` if the goal is too small for a useful circuit from this learner."""
    problem, split = entry.problem, prepared.split
    freezer = Freezer(entry.learner, prepared, options)

    def freeze(candidate: Candidate) -> Frozen:
        return freezer(candidate if point is None else point.calibrated(as_scoring(candidate)))

    # After a last fit, no rows would be left to show that an accuracy is reached.
    start = _last_fit(entry, split.last_fit if options.min_accuracy is None else None)
    search = BudgetSearch(start, entry.wanted, problem.goal, freeze, problem.stop)
    final = search.run()
    if problem.goal.is_bounded and options.min_accuracy is None:
        _refuse_useless(entry, final.candidate, split.all_fitted)
    return Finished(entry, search, final)


def _last_fit(entry: Entry, rows: Rows | None) -> Candidate:
    problem, candidate = entry.problem, entry.candidate
    if rows is None or problem.stop:
        return candidate
    with task("Fitting all rows"):
        refitted = candidate.refit(rows)
    return max(candidate, refitted, key=lambda each: problem.accuracy_of(each, rows))


def _refuse_useless(entry: Entry, final: Candidate, rows: Rows) -> None:
    """Where more logic would not help either, the data are at fault and not the budget."""
    problem = entry.problem
    if problem.accuracy_of(final, rows) > problem.majority_accuracy(rows):
        return
    size = max(entry.wanted, _MUCH_MORE * (problem.goal.limit or 0), _FEWEST_MORE)
    larger = entry.with_candidate(entry.candidate.resize(size))
    accuracy, majority = larger.validation_accuracy, problem.majority_accuracy(problem.valid)
    noise = 0 if problem.exact else math.sqrt(majority * (1 - majority) / len(problem.valid))
    if accuracy > majority + 2 * noise:
        raise too_small(
            problem.goal,
            f"none was found that beats the most common answer ({majority:.1%}), where about "
            f"{larger.size:,} {UNIT_NAMES[problem.goal.unit]} give {accuracy:.1%}",
        )
