"""`Field.encode_numbers` for all the columns of an array at once, where that is exact."""

from collections.abc import Sequence

import numpy as np

from learnsynth.base.threads import in_parts
from learnsynth.data.fields import Field
from learnsynth.data.numerals import EXACT_IN_FLOATS

# Short rows are repeated to about this many values, which vector instructions need.
_SPAN = 512
_LARGEST_EXPONENT = 999


def scales_of(layout: Sequence[Field]) -> np.ndarray | None:
    """None unless every field is a number that saturates, and that a double holds exactly."""
    for each in layout:
        is_exact = max(each.highest, -each.lowest, each.largest) < EXACT_IN_FLOATS
        is_plain = each.kind == "number" and not each.strict
        if not (is_plain and is_exact and abs(each.fraction_bits) <= _LARGEST_EXPONENT):
            return None
    row = [
        (2.0**each.fraction_bits, each.lowest, 0 if each.unread else each.highest)
        for each in layout
    ]
    return np.ascontiguousarray(np.tile(np.array(row, np.float64).T, 1 + _SPAN // len(row)))


def scaled(array: np.ndarray, scales: np.ndarray, dtype: np.dtype) -> np.ndarray | None:
    """As `Encoding.encode`; None if a value is missing or infinite."""
    from learnsynth.bits.scaling import to_fixed_point

    values = np.empty(array.shape, dtype)

    def scale(rows: slice) -> bool:
        # Always read-only, so that Numba compiles one version for each type.
        numbers = array[rows].ravel().view()
        numbers.flags.writeable = False
        return to_fixed_point(numbers, scales, values[rows].reshape(-1))

    return values if all(in_parts(scale, len(array), 8 * array.shape[1])) else None
