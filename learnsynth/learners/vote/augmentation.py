"""Data augmentation for tables: synthetic rows, jittered among their neighbours."""

import numpy as np

from learnsynth.data.encoding import Encoding
from learnsynth.learners.vote.tuning import Tuned


def jitter(
    values: np.ndarray,
    neighbours: np.ndarray,
    chosen: np.ndarray,
    encoding: Encoding,
    generator: np.random.Generator,
    spread: float = Tuned.jitter_step,
) -> np.ndarray:
    """`values[chosen]`, moved about among their neighbours. `neighbours` is (rows, any).

    Numbers step along the line between two neighbours, by about `spread` of its length, so columns
    that go together still do. Some fields are taken from a third neighbour, and a few from any row.
    """
    count = len(chosen)
    ahead, behind, donor = neighbours[
        chosen, generator.integers(0, neighbours.shape[1], (3, count))
    ]
    stranger = generator.integers(0, len(values), count)
    step, rate = spread * generator.standard_normal(count), generator.random(count) * 2
    swaps = (donor, Tuned.neighbour_swap_share), (stranger, Tuned.random_swap_share)
    result = np.empty((len(encoding.fields), count), values.dtype)
    for index, field in enumerate(encoding.fields):
        column = np.ascontiguousarray(values[:, index])
        result[index] = column[chosen]
        if field.kind == "number" and 1 < field.width <= 52:
            moved = column[chosen] + step * (column[ahead].astype(np.float64) - column[behind])
            result[index] = np.rint(moved).clip(column.min(), column.max())
        draws = generator.random(count)
        for others, share in swaps:
            taken = np.flatnonzero(draws < share * rate)
            result[index, taken] = column[others[taken]]
    return np.ascontiguousarray(result.T)
