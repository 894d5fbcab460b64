"""The loss by which vote judges chances. It is less noisy than the count of errors."""

import numpy as np

from learnsynth.data.rows import Rows


def brier_losses(chances: np.ndarray, rows: Rows) -> np.ndarray:
    """Each row's share of the weighted Brier score, from chances (classes, rows)."""
    misses = chances - (rows.labels == np.arange(len(chances))[:, None])
    return np.square(misses).sum(axis=0) * rows.weights / rows.weights.sum()
