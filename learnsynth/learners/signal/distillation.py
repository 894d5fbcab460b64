"""Soft labels for a table of columns, from a network that has learned to ignore noise in them.

Excerpts are variations of far fewer examples. A decision that learns their labels as they stand
parts them with no margin, and then fails on new recordings.
"""

from dataclasses import replace

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.learners.distillation.augmentation import drawn_by_weight
from learnsynth.learners.problem import Problem
from learnsynth.learners.signal.tuning import Tuned
from learnsynth.learners.vote.ensemble import fit_member, probabilities_of
from learnsynth.learners.vote.teacher import SyntheticRows


def distilled(problem: Problem, count: int) -> SyntheticRows:
    """So many noisy blends of two training rows, which reach the borders between the classes."""
    generator, rows = stream(problem.seed, "signal teacher"), problem.train
    rows = replace(rows[drawn_by_weight(rows.weights, count, generator)], weights=np.ones(count))
    means, spreads = rows.values.mean(axis=0), rows.values.std(axis=0) + 1e-6

    def scores(values: np.ndarray) -> np.ndarray:
        return ((values - means) / spreads).astype(np.float32)

    def noisy(values: np.ndarray, share: float) -> np.ndarray:
        return values + share * spreads * generator.standard_normal(values.shape, np.float32)

    network = fit_member("network", problem, rows, scores(noisy(rows.values, Tuned.teacher_noise)))
    shares = generator.uniform(0, Tuned.blend, (count, 1))
    blends = (1 - shares) * rows.values + shares * generator.permutation(rows.values)
    largest = [each.largest for each in problem.encoding.fields]
    values = np.rint(noisy(blends, Tuned.student_noise)).clip(0, largest).astype(np.uint8)
    probabilities = probabilities_of(network, scores(values), problem.classes)
    return SyntheticRows(values, probabilities, rows.labels).sharpened(problem)
