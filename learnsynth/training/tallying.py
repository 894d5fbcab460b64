"""What the report says of a run that has no test rows."""

from typing import Any

import numpy as np

from learnsynth.design.design import Design
from learnsynth.learners.problem import Candidate, Problem
from learnsynth.training.preparing import Prepared


def tally(
    prepared: Prepared, problem: Problem, design: Design, estimated: Candidate | None
) -> dict[str, Any]:
    """`estimated` on the rows of the estimate; without it, the design on the rows that it fitted.

    Where rows are weighted, `rows` is the number of equal ones that would tell as much.
    """
    split = prepared.split
    if estimated is not None and split.estimate is not None:
        rows, answers = split.estimate, estimated.predict(split.estimate.values)
    else:
        rows, answers = split.all_fitted, design.answers(split.all_fitted.values)
    total = rows.weights.sum()
    figures: dict[str, Any] = {
        "of": "estimate" if rows is split.estimate else "training",
        "rows": round(total**2 / np.square(rows.weights).sum() if prepared.weighted else total),
        "accuracy": problem.accuracy(answers, rows),
        "majority_accuracy": problem.accuracy(problem.majority_answers(rows), rows),
    }
    if classes := len(design.schema.classes):
        cells = np.bincount(rows.labels * classes + answers, rows.weights, classes**2)
        rounded = cells.round(2) if prepared.weighted else cells.round().astype(int)
        figures["confusion"] = rounded.reshape(classes, classes).tolist()
    return figures
