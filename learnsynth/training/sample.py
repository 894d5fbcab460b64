"""The road for examples: race, choose, last fit, and freeze within the budget."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from learnsynth._utils.cancel import Stop
from learnsynth._utils.errors import InputError
from learnsynth._utils.progress import task
from learnsynth.data.rows import row_hashes
from learnsynth.learners.problem import Scoring, as_doubting
from learnsynth.training.calibrating import WorkingPoint, at_working_point
from learnsynth.training.choosing import (
    curve_of,
    knee,
    most_accurate,
    not_reached,
    reaches,
    rungs_of,
    smallest_reaching,
)
from learnsynth.training.entries import Entry
from learnsynth.training.finishing import Finished, finish
from learnsynth.training.freezing import DraftOptions, Frozen
from learnsynth.training.options import Options
from learnsynth.training.preparing import Prepared
from learnsynth.training.race import Race, run_race
from learnsynth.training.rejecting import only_vote_can_reject, rejection_of
from learnsynth.training.settling import settled
from learnsynth.training.tallying import estimate, tally

# Estimates of two learners that are this close do not tell which circuit is smaller.
_TOO_CLOSE_TO_CALL = 1.3

_NOTHING_LEARNED = (
    "No learner beat the most common class by more than chance, so the circuit is a constant "
    "that always gives that class. More rows or other inputs may help. If the rows are a table "
    "that is to be met, --min-accuracy 1 fits every one."
)

Finisher = Callable[[Entry], Finished]


@dataclass(frozen=True)
class Outcome:
    """`figures` goes into the report."""

    frozen: Frozen
    figures: dict[str, Any] = field(default_factory=dict)


def learn_sample(prepared: Prepared, options: Options, stop: Stop) -> Outcome:
    problem = prepared.problem(options, stop)
    point = _working_point(prepared, options)
    needs_margins = options.first_given(*Options.FOR_MARGINS)
    needs_vote = only_vote_can_reject(problem.classes, options) or needs_margins
    rejection = rejection_of(prepared, options)
    learner = "vote" if needs_vote else options.learner
    race = run_race(problem, learner, may_start_tools=not isinstance(options, DraftOptions))
    entries, notes = list(race.entries.values()), []
    uncut = min(race.uncut, key=lambda entry: (entry.errors, entry.size))
    if race.found_nothing and rejection is None and options.min_accuracy is None:
        uncut = Entry.majority(problem)
        entries, notes = [uncut], [_NOTHING_LEARNED]
    finisher = partial(
        finish, uncut=uncut, prepared=prepared, options=options, point=point, rejection=rejection
    )

    # A tree learner that is named has chosen its own size, on the same rows.
    has_choice = options.min_accuracy is not None or options.learner in ("auto", "vote")
    if problem.goal.limit is not None or not has_choice:
        winner, rungs = _best_built(entries, most_accurate, finisher), []
    else:
        with task("Choosing a size"):
            ladders = [rungs_of(entry, race.leader) for entry in entries]
        rungs = [rung for ladder in ladders for rung in ladder]
        if options.min_accuracy is not None:
            winner = _smallest_built(ladders, options.min_accuracy, finisher)
        elif problem.goal.is_bounded:
            winner = _best_built(rungs, knee, finisher)
        else:
            winner = finisher(settled(knee(rungs), entries))
    figures = _figures(winner, race, rungs, prepared, point) | {
        "stopped_by": stop.reason,
        "notes": [*prepared.split.remarks, *notes],
    }
    if rejection is not None:
        final = as_doubting(at_working_point(winner.final.candidate, point))
        rejection.warn_if_idle(final)
        figures["rejection"] = rejection.figures(final)
    return Outcome(winner.final.frozen, figures)


def _working_point(prepared: Prepared, options: Options) -> WorkingPoint | None:
    if options.max_fpr is None or prepared.positive is None:
        return None
    held_out = prepared.split.estimate is not None
    point = WorkingPoint(prepared.calibration, held_out, prepared.positive, options.max_fpr)
    point.warn_unless_promised()
    return point


def _best_built(
    entries: Sequence[Entry], choose: Callable[[Sequence[Entry]], Entry], finisher: Finisher
) -> Finished:
    """If the first choice cannot keep its lead within the goal, another learner gets its turn."""
    first = choose(entries)
    others = [entry for entry in entries if entry.learner != first.learner]
    if not others:
        return finisher(first)
    second = choose(others)
    try:
        winner = finisher(first)
    except InputError:
        return finisher(second)
    if winner.as_built.errors > max(first.errors, second.errors):
        with suppress(InputError):
            return min(winner, finisher(second), key=lambda each: each.as_built.errors)
    return winner


def _smallest_built(
    ladders: Sequence[Sequence[Entry]], accuracy: float, finisher: Finisher
) -> Finished:
    with task("Searching for the smallest"):
        first, *others = smallest_reaching(ladders, accuracy)
    built = [finisher(first)]
    # A cut to the goal's depth may have cost the first one its accuracy.
    fell_short = not reaches(built[0].as_built, accuracy)
    if others and (fell_short or others[0].size <= _TOO_CLOSE_TO_CALL * first.size):
        with suppress(InputError):
            built.append(finisher(others[0]))
    good = [each for each in built if reaches(each.as_built, accuracy)]
    if not good:
        best = max(each.as_built.validation_accuracy for each in built)
        raise not_reached(accuracy, best, first.problem.exact)
    return min(good, key=lambda each: each.final.size)


def _figures(
    winner: Finished,
    race: Race,
    rungs: Sequence[Entry],
    prepared: Prepared,
    point: WorkingPoint | None,
) -> dict[str, Any]:
    split, problem, final = prepared.split, race.problem, winner.final
    design, built = final.frozen.emitted.design, winner.as_built
    has_valid = split.valid is not split.train

    def described(entry: Entry) -> dict[str, Any]:
        return {
            "learner": entry.learner,
            "validation_accuracy": entry.validation_accuracy,
            "estimated_size": entry.size,
        }

    fitted = split.all_fitted
    training = tally(problem, fitted, design.answers(fitted.values), prepared.weighted)
    is_refitted = built.candidate is not final.candidate or bool(split.folds)
    estimated = None if point else estimate(built, split, prepared.weighted, is_refitted)
    if point is not None:
        built = built.with_candidate(at_working_point(built.candidate, point))
    curve = curve_of(rungs)
    if curve and not any(each is winner.entry for each in curve):
        curve = sorted([*curve, winner.entry], key=lambda each: each.size)
    entries = sorted(race.entries.values(), key=lambda each: each.learner != built.learner)
    return {
        "train_accuracy": training["accuracy"],
        "validation_accuracy": built.validation_accuracy if has_valid else None,
        "estimated_accuracy": estimated and estimated["accuracy"],
        "weighted": prepared.weighted,
        "own_rows": estimated or {"of": "training", "rows": len(fitted), **training},
        "split": split.method,
        "distinct_rows": {
            "fit": len(split.train),
            "validation": len(split.valid) if has_valid else 0,
            "estimate": len(np.unique(row_hashes(split.estimate.rows.values)))
            if split.estimate
            else 0,
        },
        "settings": final.candidate.settings if isinstance(final.candidate, Scoring) else {},
        "race": list(map(described, entries)),
        "passed_over": race.passed_over,
        "curve": [described(each) | {"chosen": each is winner.entry} for each in curve],
        "measurements": winner.search.figures,
        "working_point": point and point.figures(design.answers(point.holdout.rows.values)),
    }
