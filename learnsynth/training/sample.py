"""The road for examples: race, choose, last fit, and freeze within the budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from learnsynth.base.cancel import Stop
from learnsynth.base.progress import task
from learnsynth.data.rows import Rows
from learnsynth.learners.problem import Candidate, Problem, Scoring, as_scoring
from learnsynth.targets.goal import UNIT_NAMES
from learnsynth.training.budget import BudgetSearch, Round, too_small
from learnsynth.training.calibrating import WorkingPoint
from learnsynth.training.choosing import (
    curve_of,
    knee,
    most_accurate,
    not_reached,
    reaches,
    rungs_of,
    smallest_reaching,
)
from learnsynth.training.freezing import Freezer, Frozen
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared
from learnsynth.training.race import Entry, Race, run_race

# Estimates of two learners that are this close do not tell which circuit is smaller.
_TOO_CLOSE_TO_CALL = 1.3
# A circuit that was cut below this share needs its accuracy estimated again.
_CUT_HARD = 0.8
# What "more logic" is tried with, where a learner was held to the budget from the start.
_MUCH_MORE, _FEWEST_MORE = 8, 200


@dataclass(frozen=True)
class Outcome:
    """`figures` goes into the report."""

    frozen: Frozen
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Finalist:
    entry: Entry
    search: BudgetSearch
    final: Round


def learn_sample(prepared: Prepared, options: Options, stop: Stop) -> Outcome:
    problem = prepared.problem(options, stop)
    point = _working_point(prepared, options)
    needs_margins = options.first_given(*Options.FOR_MARGINS)
    race = run_race(problem, "vote" if needs_margins else options.learner)
    with task("Choosing a size"):
        chosen, curve = _choose(list(race.entries.values()), options)
    # After a last fit, no rows would be left to show that the accuracy is reached.
    last_fit = prepared.split.last_fit if options.min_accuracy is None else None
    starts = [_last_fit(entry, last_fit) for entry in chosen]
    stopped_by = stop.reason

    def finalist(entry: Entry, start: Candidate) -> Finalist:
        freezer = Freezer(entry.learner, prepared, options)

        def freeze(candidate: Candidate) -> Frozen:
            return freezer(candidate if point is None else point.calibrated(as_scoring(candidate)))

        search = BudgetSearch(start, entry.wanted, problem.goal, freeze, stop)
        return Finalist(entry, search, search.run())

    finalists = list(map(finalist, chosen, starts))
    if options.min_accuracy is not None:
        finalists = _still_reaching(finalists, options.min_accuracy)
    if any(len(each.search.rounds) > 1 for each in finalists):
        stopped_by = stop.reason  # Resizing is learning too.
    winner = min(finalists, key=lambda each: each.final.size)
    if problem.goal.is_bounded and options.min_accuracy is None:
        _refuse_useless(winner, prepared.split.all_fitted)
    figures = _figures(winner, race, curve, prepared, point) | {"stopped_by": stopped_by}
    return Outcome(winner.final.frozen, figures)


def _working_point(prepared: Prepared, options: Options) -> WorkingPoint | None:
    if options.max_fpr is None or prepared.positive is None:
        return None
    rows, held_out = prepared.split.calibration, prepared.split.estimate is not None
    assert rows is not None
    point = WorkingPoint(rows, held_out, prepared.positive, options.max_fpr)
    point.warn_unless_promised()
    return point


def _choose(entries: list[Entry], options: Options) -> tuple[list[Entry], list[Entry]]:
    """The candidates to build, and the curve that they were chosen from."""
    problem = entries[0].problem
    if problem.goal.limit is not None:
        return [most_accurate(entries)], []
    if options.min_accuracy is None and options.learner not in ("auto", "vote"):
        return entries, []  # A tree learner has chosen its own size, on the same rows.
    ladders = [rungs_of(entry) for entry in entries]
    rungs = [rung for ladder in ladders for rung in ladder]
    if options.min_accuracy is None:
        curve = curve_of(rungs)
        return [curve[-1] if problem.exact else knee(curve)], curve
    found = smallest_reaching(ladders, options.min_accuracy)
    close = [each for each in found[:2] if each.size <= _TOO_CLOSE_TO_CALL * found[0].size]
    return close, curve_of([*close, *rungs])


def _accuracy(problem: Problem, candidate: Candidate, rows: Rows) -> float:
    return problem.accuracy(candidate.predict(rows.values), rows)


def _last_fit(entry: Entry, rows: Rows | None) -> Candidate:
    problem, candidate = entry.problem, entry.candidate
    if rows is None or problem.stop:
        return candidate
    with task("Fitting all rows"):
        refitted = candidate.refit(rows)
    return max(candidate, refitted, key=lambda each: _accuracy(problem, each, rows))


def _still_reaching(finalists: Sequence[Finalist], accuracy: float) -> list[Finalist]:
    """A cut to the goal's depth may have cost accuracy."""
    built = [each.entry.with_candidate(each.final.candidate) for each in finalists]
    good = [each for each, entry in zip(finalists, built, strict=True) if reaches(entry, accuracy)]
    if not good:
        best = max(entry.validation_accuracy for entry in built)
        raise not_reached(accuracy, best, built[0].problem.exact)
    return good


def _refuse_useless(winner: Finalist, rows: Rows) -> None:
    """Where more logic would not help either, the data are at fault and not the budget."""
    entry, problem = winner.entry, winner.entry.problem
    if _accuracy(problem, winner.final.candidate, rows) > problem.majority_accuracy(rows):
        return
    size = max(entry.wanted, _MUCH_MORE * (problem.goal.limit or 0), _FEWEST_MORE)
    larger = entry.with_candidate(entry.candidate.resize(size))
    majority = problem.majority_accuracy(problem.valid)
    noise = 0 if problem.exact else np.sqrt(majority * (1 - majority) / len(problem.valid))
    accuracy = larger.validation_accuracy
    if accuracy > majority + 2 * noise:
        raise too_small(
            problem.goal,
            f"none was found that beats the most common answer ({majority:.1%}), where about "
            f"{larger.size:,} {UNIT_NAMES[problem.goal.unit]} give {accuracy:.1%}",
        )


def _as_built(winner: Finalist) -> Entry:
    """The candidate that has seen no held-out row and is most like the final one."""
    entry, final = winner.entry, winner.final
    if winner.search.start is entry.candidate:
        return entry.with_candidate(final.candidate)
    if final.candidate.size >= _CUT_HARD * entry.size:
        return entry
    return entry.with_candidate(entry.candidate.resize(final.candidate.size, final.depth_asked))


def _figures(
    winner: Finalist,
    race: Race,
    curve: Sequence[Entry],
    prepared: Prepared,
    point: WorkingPoint | None,
) -> dict[str, Any]:
    split, problem, final = prepared.split, race.problem, winner.final
    design, built = final.frozen.emitted.design, _as_built(winner)
    has_valid = split.valid is not split.train

    def described(entry: Entry) -> dict[str, Any]:
        return {
            "learner": entry.learner,
            "validation_accuracy": entry.validation_accuracy,
            "estimated_size": entry.size,
        }

    estimate = None
    if split.estimate is not None and point is None:
        estimate = _accuracy(problem, built.candidate, split.estimate)
    entries = sorted(race.entries.values(), key=lambda each: each.learner != built.learner)
    return {
        "train_accuracy": problem.accuracy(
            design.answers(split.all_fitted.values), split.all_fitted
        ),
        "validation_accuracy": built.validation_accuracy if has_valid else None,
        "estimated_accuracy": estimate,
        "weighted": prepared.weighted,
        "distinct_rows": {
            "fit": len(split.train),
            "validation": len(split.valid) if has_valid else 0,
            "estimate": len(split.estimate or ()),
        },
        "settings": final.candidate.settings if isinstance(final.candidate, Scoring) else {},
        "race": list(map(described, entries)),
        "passed_over": race.passed_over,
        "curve": [described(each) | {"chosen": each is winner.entry} for each in curve],
        "measurements": winner.search.figures,
        "working_point": point and point.figures(design.answers(point.rows.values)),
    }
