"""The fixed-point format of a number in `y`: chosen from its labels, or fixed by a ports file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from learnsynth.data.tasks.regression import MAX_WIDTH, Output

_USUAL_WIDTH, _MAX_EXACT_WIDTH = 16, 32
# An offset is used only where it saves more bits than this.
_BITS_FOR_NO_OFFSET = 2
# The fewest steps in the labels' interquartile range, and in a bound on the error.
_STEPS_IN_QUARTILES, _STEPS_IN_BOUND = 256, 16
# Noisy labels on a grid have their means between its points, which matters below this many.
_STEPS_IN_SPREAD = 8


def choose_output(
    name: str,
    labels: np.ndarray,
    max_error: float | None = None,
    max_rmse: float | None = None,
    fixed: Mapping[str, Any] | None = None,
) -> Output:
    """A format that holds `labels` (rows,), finely enough for their spread and for the bounds.

    `fixed` has those of `width`, `signed`, `fraction_bits` and `offset` that are not free.
    """
    low, high = float(labels.min()), float(labels.max())
    spread, grid = float(labels.std()) or 1.0, _grid_bits(labels)
    fraction_bits = _fraction_bits(labels, grid, max_error, max_rmse)
    if not fixed:
        least, most = (round(math.ldexp(end, fraction_bits)) for end in (low, high))
        offset = least if _needs_offset(least, most) else 0
        width = _width(least - offset, most - offset, least < offset)
        return Output(name, width, least < offset, fraction_bits, offset, spread)

    offset = fixed.get("offset", 0)
    if "fraction_bits" in fixed or offset:
        fraction_bits = fixed.get("fraction_bits", 0)
    elif "width" in fixed:
        room = fixed["width"] - fixed.get("signed", low < 0)
        filling = room - _exponent(max(high, -low))
        fraction_bits = filling if grid is None else min(filling, grid)
    least, most = (round(math.ldexp(end, fraction_bits)) - offset for end in (low, high))
    signed = fixed.get("signed", least < 0)
    width = fixed.get("width") or min(MAX_WIDTH, _width(least, most, signed))
    return Output(name, width, signed, fraction_bits, offset, spread)


def _fraction_bits(
    labels: np.ndarray, grid: int | None, max_error: float | None, max_rmse: float | None
) -> int:
    low, high = float(labels.min()), float(labels.max())
    reach = high - low if high > low and _needs_offset(low, high) else max(high, -low)
    is_signed = low < 0 and not _needs_offset(low, high)
    bits = _USUAL_WIDTH - is_signed - _exponent(reach)
    # Rounding the greatest label up must not cost a bit.
    bits -= math.ldexp(reach, bits) >= (1 << _USUAL_WIDTH - is_signed) - 1
    if quartiles := float(np.ptp(np.quantile(labels, [0.25, 0.75]))):
        finer = _bits_for(quartiles / _STEPS_IN_QUARTILES)
        bits = max(bits, min(finer, bits + _MAX_EXACT_WIDTH - _USUAL_WIDTH))
    if bound := max_error or max_rmse:
        bits = max(bits, _bits_for(bound / _STEPS_IN_BOUND))
    is_narrow = grid is not None and is_signed + _exponent(reach) + grid <= _MAX_EXACT_WIDTH
    if grid is not None and (grid <= bits or max_error == 0 or (grid == 0 and is_narrow)):
        spread = float(labels.std()) if max_error is None else 0
        bits = max(grid, _bits_for(spread / _STEPS_IN_SPREAD)) if spread else grid
    return min(bits, MAX_WIDTH - 2 - _exponent(max(high, -low)))


def _grid_bits(labels: np.ndarray) -> int | None:
    """The fewest fraction bits, from 0, that hold every label exactly. None if they are many."""
    for bits in range(_MAX_EXACT_WIDTH + 1):
        # Most labels are on no such grid, which their first few show.
        parts = (np.ldexp(each, bits) for each in (labels[:64], labels))
        if all((steps == np.rint(steps)).all() for steps in parts):
            return bits
    return None


def _needs_offset(low: float, high: float) -> bool:
    reach = max(high, -low) * (2 if low < 0 else 1)
    return high > low and reach > (high - low) * (2 << _BITS_FOR_NO_OFFSET)


def _exponent(size: float) -> int:
    """The least n with `size < 2**n`."""
    return math.frexp(size)[1]


def _bits_for(step: float) -> int:
    """The fewest fraction bits that give at most this step."""
    return 1 - _exponent(step)


def _width(least: int, most: int, signed: bool) -> int:
    return max(1, max(most, ~least if signed else 0, 0).bit_length() + signed)
