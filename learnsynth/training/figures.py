"""What the report says of learning: the race, the sizes, and accuracies on the training file."""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from learnsynth._utils.progress import task
from learnsynth._utils.statistics import interval
from learnsynth.data.rows import Rows, row_hashes
from learnsynth.data.split import Holdout, Split
from learnsynth.data.tasks import Classification
from learnsynth.learners.problem import Problem, Scoring, as_doubting
from learnsynth.training.budget import Fit
from learnsynth.training.preparation import Sample
from learnsynth.training.race import Entry, Race, run_learner
from learnsynth.training.selection import Selection, curve_of

# Two fits differ in accuracy by about half the standard error of the estimate.
_REFIT_VARIANCE = 1.25


def sample_figures(sample: Sample, race: Race, selection: Selection, fit: Fit) -> dict[str, Any]:
    problem, split, point = sample.problem, sample.split, sample.operating_point
    design, fitted = fit.circuit.design, split.all_fitted
    training = tally(problem, fitted, design.answers(fitted.values), sample.weighted)
    is_refitted = fit.stand_in.candidate is not fit.candidate or bool(split.folds)
    estimated = None if point else estimate(fit.stand_in, split, sample.weighted, is_refitted)
    validated = fit.stand_in.with_candidate(sample.calibrated(fit.stand_in.candidate))
    curve = curve_of(selection.sizes)
    if curve and not any(each is fit.entry for each in curve):
        curve = sorted([*curve, fit.entry], key=lambda each: each.size)
    entries = sorted(race.entries.values(), key=lambda each: each.learner != fit.entry.learner)
    held_out = split.estimate.rows.values if split.estimate else split.values[:0]
    figures = {
        "train_accuracy": training["accuracy"],
        "validation_accuracy": None if problem.exact else validated.validation_accuracy,
        "estimated_accuracy": estimated and estimated["accuracy"],
        "weighted": sample.weighted,
        "own_rows": estimated or {"of": "training", "rows": len(fitted), **training},
        "split": split.method,
        "distinct_rows": {
            "fit": len(split.train),
            "validation": 0 if problem.exact else len(split.valid),
            "estimate": len(np.unique(row_hashes(held_out))),
        },
        "settings": fit.candidate.settings if isinstance(fit.candidate, Scoring) else {},
        "race": list(map(_described, entries)),
        "passed_over": race.passed_over,
        "curve": [_described(each) | {"chosen": each is fit.entry} for each in curve],
        "measurements": [
            {"estimated_size": each.candidate.size, "size": each.size} for each in fit.rounds
        ],
        "working_point": point and point.figures(design.answers(point.holdout.rows.values)),
        "stopped_by": sample.stop.reason,
        "notes": [*split.remarks, *selection.notes],
        "left_out": sample.left_out,
    }
    if sample.rejection is not None:
        final = as_doubting(sample.calibrated(fit.candidate))
        sample.rejection.warn_if_idle(final)
        figures["rejection"] = sample.rejection.figures(final)
    return figures


def _described(entry: Entry) -> dict[str, Any]:
    return {
        "learner": entry.learner,
        "validation_accuracy": entry.validation_accuracy,
        "estimated_size": entry.size,
    }


def estimate(
    entry: Entry, split: Split, weighted: bool, is_refitted: bool
) -> dict[str, Any] | None:
    """The figures of `entry` on rows that it was not fitted to; None if there are none.

    `is_refitted` says that the circuit which is kept is another fit than the one that answers.
    """
    problem = entry.problem
    if split.estimate is not None:
        holdout, answers = split.estimate, entry.candidate.predict(split.estimate.rows.values)
    elif split.folds and not problem.stop:
        holdout, answers = _cross_validated(entry, split)
    else:
        return None
    rows, inflation = holdout.rows, _REFIT_VARIANCE if is_refitted else 1
    return tally(problem, rows if weighted else holdout.unweighted().rows, answers, weighted) | {
        "of": "estimate",
        "rows": len(rows),
        "interval": interval(
            problem.losses(answers, rows) == 0, rows.weights, holdout.units, inflation
        ),
        "units": len(np.unique(holdout.units)),
        "unit": holdout.unit_name,
        "folds": len(split.folds),
    }


def _cross_validated(entry: Entry, split: Split) -> tuple[Holdout, np.ndarray]:
    """Every row, and its answer from the entry's learner as trained without that row's fold."""
    problem, answers = entry.problem, []
    with task("Cross-validating"):
        for train, holdout in split.folds:
            fold = replace(problem, train=train, valid=train if problem.exact else problem.valid)
            candidate = run_learner(fold, entry.learner).candidate
            if problem.goal.is_bounded or entry.losses.any():
                candidate = candidate.resize(entry.size, problem.goal.max_depth)
            answers.append(candidate.predict(holdout.rows.values))
    holdouts = [holdout for _, holdout in split.folds]
    rows = reduce(add, (each.rows for each in holdouts))
    units = np.concatenate([each.units for each in holdouts])
    return replace(holdouts[0], rows=rows, units=units), np.concatenate(answers)


def tally(problem: Problem, rows: Rows, answers: np.ndarray, weighted: bool) -> dict[str, Any]:
    """The accuracy of `answers`, the baseline's, and for classes the confusion matrix."""
    figures: dict[str, Any] = {
        "accuracy": problem.accuracy(answers, rows),
        "majority_accuracy": problem.accuracy(problem.baseline(rows), rows),
    }
    if isinstance(problem.schema.task, Classification):
        cells = problem.schema.task.confusion(answers, rows.labels, rows.weights)
        figures["confusion"] = (cells.round(2) if weighted else cells.round().astype(int)).tolist()
    return figures
