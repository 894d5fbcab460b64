"""What the report says of a run that has no test rows."""

from collections import deque
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from learnsynth._utils.progress import task
from learnsynth._utils.statistics import interval
from learnsynth.data.rows import Rows
from learnsynth.data.split import Holdout, Split
from learnsynth.learners.problem import Problem
from learnsynth.learners.registry import LEARNERS
from learnsynth.training.entries import Entry

# Two fits differ in accuracy by about half the standard error of the estimate.
_REFIT_VARIANCE = 1.25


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
        "interval": interval(problem.right(answers, rows), rows.weights, holdout.units, inflation),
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
            candidate = deque(LEARNERS[entry.learner](fold), maxlen=1)[0]
            if problem.goal.is_bounded or not entry.right.all():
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
        "majority_accuracy": problem.accuracy(problem.majority_answers(rows), rows),
    }
    if classes := problem.classes:
        cells = np.bincount(rows.labels * classes + answers, rows.weights, classes**2)
        rounded = cells.round(2) if weighted else cells.round().astype(int)
        figures["confusion"] = rounded.reshape(classes, classes).tolist()
    return figures
