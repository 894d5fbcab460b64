"""The ROC curve of integer scores. scikit-learn has one too, and takes over a second to import."""

from typing import Any

import numpy as np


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
