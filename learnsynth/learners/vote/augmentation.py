"""Data augmentation: warped images, and synthetic table rows jittered among their neighbours."""

from itertools import permutations
from math import prod

import numpy as np

from learnsynth._utils.jit import kernel
from learnsynth.data.encoding import Encoding
from learnsynth.data.input_spec import Image
from learnsynth.learners.vote.tuning import Tuned


def warps(image: Image, count: int, strength: float, generator: np.random.Generator) -> np.ndarray:
    """Random shifts, turns, shears and bends: (count, fields), the field that each is taken from.

    Pixels are moved and never blended, as blurred images would teach the wrong thresholds.
    """
    # The displacement of a row and of a column, as polynomials in (1, v, u, vv, vu, uu).
    linear_terms = permutations([Tuned.stretch, Tuned.shear])
    spread = [[Tuned.shift, *linear, *[Tuned.bend] * 3] for linear in linear_terms]
    terms = generator.standard_normal((count, 2, 6)) * np.array(spread) * strength
    sources = np.zeros((count, prod(image.sides)), np.int64)
    _fill_sources(terms, image.sides, image.strides, sources)
    return sources


@kernel
def _fill_sources(
    terms: np.ndarray,
    sides: tuple[int, int, int],
    strides: tuple[int, int, int],
    sources: np.ndarray,
) -> None:
    """Fill `sources` from the polynomials (count, 2, 6). Beyond the edge, the edge goes on."""
    height, width, channels = sides
    places = np.zeros(width, np.int64)
    for index in range(len(terms)):
        for row in range(height):
            v = 2 * row / (height - 1) - 1
            places[:] = 0
            for axis in range(2):
                term, last = terms[index, axis], sides[axis] - 1
                level, slope = term[0] + v * (term[1] + v * term[3]), term[2] + v * term[4]
                for column in range(width):
                    u = column * (2 / (width - 1)) - 1
                    moved = (u if axis else v) + level + u * (slope + u * term[5])
                    nearest = min(max((moved + 1) * last / 2 + 0.5, 0.0), last)
                    places[column] += np.int64(nearest) * strides[axis]
            for channel in range(channels):
                first = row * strides[0] + channel * strides[2]
                for column in range(width):
                    at = np.uint64(first + column * strides[1])
                    sources[index, at] = places[column] + channel * strides[2]


def jitter(
    values: np.ndarray,
    neighbours: np.ndarray,
    chosen: np.ndarray,
    encoding: Encoding,
    generator: np.random.Generator,
) -> np.ndarray:
    """`values[chosen]`, moved about among their neighbours. `neighbours` is (rows, any).

    Numbers step along the line between two neighbours, so columns that go together still do.
    Some fields are taken from a third neighbour, and a few from any row.
    """
    count = len(chosen)
    ahead, behind, donor = neighbours[
        chosen, generator.integers(0, neighbours.shape[1], (3, count))
    ]
    stranger = generator.integers(0, len(values), count)
    step, rate = Tuned.jitter_step * generator.standard_normal(count), generator.random(count) * 2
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
