"""From an array of numbers to fixed point."""

import numpy as np

from learnsynth.bits.jit import kernel


@kernel
def to_fixed_point(numbers: np.ndarray, scales: np.ndarray, codes: np.ndarray) -> bool:
    """Fill `codes`, and say whether all numbers were finite. Both arrays are flat.

    `scales` is (3, span) of the factor, the lowest and the highest step, which repeat along them.
    """
    factors, lowest, highest, faults = scales[0], scales[1], scales[2], 0
    for start in range(0, len(numbers), len(factors)):
        part, results = numbers[start : start + len(factors)], codes[start:]
        for at in range(len(part)):
            step = np.floor(np.float64(part[at]) * factors[at])
            faults += not abs(step) < np.inf
            step = step if step > lowest[at] else lowest[at]
            results[at] = np.int64((step if step < highest[at] else highest[at]) - lowest[at])
    return not faults
