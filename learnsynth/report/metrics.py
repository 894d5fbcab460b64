"""How well a design does on labelled rows."""

from typing import Any

import numpy as np

from learnsynth._utils.statistics import interval
from learnsynth.data.dependence import Dependence
from learnsynth.data.labels import are_right
from learnsynth.data.rows import row_hashes
from learnsynth.hardware.design import Design


def roc_curve(scores: np.ndarray, is_positive: np.ndarray) -> dict[str, Any] | None:
    """The rates of `score >= threshold`, from a threshold that passes nothing downwards.

    None unless there are both positive and negative rows.
    """
    if is_positive.all() or not is_positive.any():
        return None
    levels, places = np.unique(-scores, return_inverse=True)
    false_rates, true_rates = (
        np.cumsum([0, *np.bincount(places[side], minlength=len(levels))]) / side.sum()
        for side in (~is_positive, is_positive)
    )
    return {
        "area": float(np.trapezoid(true_rates, false_rates)),
        "thresholds": [int(scores.max()) + 1, *(-levels).tolist()],
        "false_positive_rates": false_rates.tolist(),
        "true_positive_rates": true_rates.tolist(),
    }


def score(design: Design, values: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """`labels` is as `Schema.encode_labelled` gives it."""
    answers, classes = design.answers(values), design.schema.classes
    is_right = are_right(answers, labels)
    dependence = Dependence.of(values, labels + 1 if classes else np.zeros(len(labels), np.int64))
    figures: dict[str, Any] = {
        "rows": len(labels),
        "accuracy": float(is_right.mean()),
        "interval": interval(is_right, np.ones(len(labels)), dependence.units),
        "units": len(np.unique(dependence.units)),
        "unit": dependence.unit_name,
        "majority_accuracy": _majority_accuracy(labels),
    }
    if not classes:
        right, given = (answers == labels).sum(axis=0), (labels >= 0).sum(axis=0)
        outputs = zip(design.schema.output_names, right, given, strict=True)
        figures["outputs"] = [
            {"name": name, "accuracy": _share(*counts)} for name, *counts in outputs
        ]
        return figures
    if design.positive is not None:
        figures |= _of_positives(design, values, labels, answers)
    if design.has_reject:
        figures["rejection"] = _of_rejection(design.rejected(values), answers != labels)
    known = labels >= 0
    cells = np.bincount(labels[known] * len(classes) + answers[known], minlength=len(classes) ** 2)
    confusion = cells.reshape(len(classes), -1)
    actual, predicted = confusion.sum(axis=1), np.bincount(answers, minlength=len(classes))
    right = confusion.diagonal()
    return figures | {
        "balanced_accuracy": float((right[actual > 0] / actual[actual > 0]).mean()),
        "unknown_labels": int((~known).sum()),
        "classes": [
            {
                "label": label,
                "rows": int(actual[index]),
                "precision": _share(right[index], predicted[index]),
                "recall": _share(right[index], actual[index]),
            }
            for index, label in enumerate(classes)
        ],
        "confusion": confusion.tolist(),
    }


def _majority_accuracy(labels: np.ndarray) -> float:
    """Of always giving the commonest answer of these rows."""
    if labels.ndim == 1:
        return float(np.bincount(labels[labels >= 0]).max() / len(labels))
    _, firsts, counts = np.unique(row_hashes(labels), return_index=True, return_counts=True)
    return float(are_right(labels[firsts[counts.argmax()]] > 0, labels).mean())


def _of_rejection(is_rejected: np.ndarray, is_wrong: np.ndarray) -> dict[str, Any]:
    return {
        "rejected_rows": int(is_rejected.sum()),
        "rejected": float(is_rejected.mean()),
        "error": _share(is_wrong[~is_rejected].sum(), (~is_rejected).sum()),
        "error_among_rejected": _share(is_wrong[is_rejected].sum(), is_rejected.sum()),
    }


def _of_positives(
    design: Design, values: np.ndarray, labels: np.ndarray, answers: np.ndarray
) -> dict[str, Any]:
    """Without a score port, the curve has the circuit's one working point."""
    assert design.positive is not None
    is_positive, passed = labels == design.positive, answers == design.positive
    scores = design.scores(values) if design.has_score else passed.astype(np.int64)
    curve = roc_curve(scores, is_positive)
    return {
        "positive": design.schema.classes[design.positive],
        "true_positive_rate": _share(passed[is_positive].sum(), is_positive.sum()),
        "false_positive_rate": _share(passed[~is_positive].sum(), (~is_positive).sum()),
        "roc": curve and {"of": "score" if design.has_score else "y", **curve},
    }


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
