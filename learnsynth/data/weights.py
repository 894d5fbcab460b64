"""How much each row counts: by a weight of its own, and by its class."""

import math
from collections.abc import Mapping

import numpy as np

from learnsynth._utils.errors import InputError
from learnsynth.data.dataset import Dataset
from learnsynth.data.labels import class_named
from learnsynth.data.quantities import read_numbers


def column_weights(data: Dataset, name: str) -> np.ndarray:
    parsed, _ = read_numbers(data, name)
    return checked_weights(np.where(parsed.missing, math.nan, parsed.values), data)


def checked_weights(given: object, data: Dataset) -> np.ndarray:
    """A weight for each row, scaled so that the largest is 1."""
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    if weights.shape != (len(data),):
        raise InputError(
            f"{data.source} has {len(data):,} rows, and sample_weight has shape {weights.shape}"
        )
    faulty = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if len(faulty):
        weight = weights[faulty[0]]
        cause = "missing" if np.isnan(weight) else f"{weight:g}"
        raise InputError(
            f"{data.locate(int(faulty[0]))}: the weight is {cause}; it must be a number, 0 or more"
        )
    if not weights.any():
        raise InputError(f"{data.source}: every row has the weight 0")
    return weights / weights.max()


def named_class_weights(given: Mapping[str, float], classes: tuple[str, ...]) -> np.ndarray:
    """A weight for each class: 1 for those that are not named."""
    weights = np.ones(len(classes))
    for label, weight in given.items():
        weights[class_named(label, classes, "--class-weight")] = weight
    return weights


def balancing_weights(sides: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A weight for each class, such that all sides weigh the same. `sides` has each class's."""
    mass = np.bincount(sides[labels], weights, sides.max() + 1)
    return (mass.max() / np.where(mass > 0, mass, mass.max()))[sides]
