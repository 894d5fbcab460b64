"""The width, binary point and offset of a number's field."""

import math
from dataclasses import replace

import numpy as np

from learnsynth.data.fields import Field
from learnsynth.data.numerals import EXACT_IN_FLOATS

_RESOLVED_QUANTILES = 1024
# Up to the widest, a double holds every step, so C and Python cannot round apart.
_USUAL_WIDTH, _MOST_WIDTH = 16, 52


def number_field(name: str, values: np.ndarray) -> Field:
    """Integers stay exact. Other numbers get steps fine enough to keep their quantiles apart."""
    ordered = np.sort(values[np.isfinite(values)] if values.dtype.kind == "f" else values)
    if ordered.dtype == object and not _is_exact(ordered):
        return number_field(name, ordered.astype(np.float64))
    if not len(ordered):
        return Field(name, "number", 1)
    if _is_exact(ordered):
        fraction_bits, least, most = 0, int(ordered[0]), int(ordered[-1])
    else:
        fraction_bits, least, most = _fixed_point(ordered.astype(np.float64, copy=False))
    width = max(1, (most - least).bit_length())
    offset = 0 if least >= 0 and most.bit_length() <= width else least
    made = Field(name, "number", width, fraction_bits=fraction_bits, offset=offset)
    median = ordered[len(ordered) // 2 :][:1]
    return replace(made, fallback=int(made.encode_numbers(median)[0]))


def is_whole(values: np.ndarray) -> bool:
    if values.dtype == object:
        return all(isinstance(value, int) for value in values)
    return values.dtype.kind != "f" or bool((np.floor(values) == values).all())


def _is_exact(ordered: np.ndarray) -> bool:
    """Whether these are integers that 64 bits hold."""
    least, most = ordered[[0, -1]].tolist()
    if ordered.dtype.kind == "f":
        return max(most, -least) < EXACT_IN_FLOATS and is_whole(ordered)
    return is_whole(ordered) and least >= -(2**63) and max(most, most - least) < 2**64


def _fixed_point(ordered: np.ndarray) -> tuple[int, int, int]:
    """Fraction bits, and the least and the greatest step that the field must hold."""
    # A value counts once, so that a mark such as 1e30 is an outlier however often it stands.
    different = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    places = np.linspace(0, len(different) - 1, min(len(different), _RESOLVED_QUANTILES))
    levels = different[places.astype(int)] if len(different) > len(places) else different
    # Halved first, so that the largest floats do not overflow.
    gaps = np.diff(levels / 2)
    gap = float(np.quantile(gaps, 0.05, method="lower")) if len(gaps) else abs(levels[0])
    fraction_bits = -math.frexp(gap)[1]

    def span(low: float, high: float) -> int:
        return math.frexp(high / 2 - low / 2)[1] + 1 + fraction_bits if high > low else 0

    low, high = float(levels[0]), float(levels[-1])
    if span(low, high) > _USUAL_WIDTH and len(different) > 2:
        # Outliers saturate, just beyond the other values, rather than widen the field.
        spare = max(1, len(different) // 1000)
        inner_low, inner_high = float(different[spare]), float(different[-1 - spare])
        margin = (inner_high / 2 - inner_low / 2) or 4 * gap
        low, high = max(low, inner_low - margin), min(high, inner_high + margin)
    if span(low, high) >= _MOST_WIDTH:
        return _best_window(levels)
    least, most = (math.floor(math.ldexp(end, fraction_bits)) for end in (low, high))
    return fraction_bits, least, most


def _best_window(levels: np.ndarray) -> tuple[int, int, int]:
    """For levels that no field keeps apart: the scale and the range that part the most of them."""
    best = 0, 0, 0, 0
    for exponent in np.unique(np.frexp(np.diff(levels / 2))[1])[::-1].tolist():
        with np.errstate(over="ignore"):
            steps = np.unique(np.floor(np.ldexp(levels, -exponent)))
        steps = steps[np.abs(steps) < EXACT_IN_FLOATS]
        counts = np.searchsorted(steps, steps + (2**_MOST_WIDTH - 2)) - np.arange(len(steps))
        if counts.max(initial=0) > best[0]:
            first, count = int(counts.argmax()), int(counts.max())
            # A step more at each end parts what saturates from what does not.
            best = count, -exponent, int(steps[first]) - 1, int(steps[first + count - 1]) + 1
    return best[1:]
