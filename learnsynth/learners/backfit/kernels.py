"""The inner loops of backfitting. Sums are of integers, so their order does not matter.

A row's `tally` is its residual times 2**COUNT_BITS, plus 1: one addition sums and counts.
A `grid` is (base, shift, width): a table gives `base + (entry << shift)`, with entries of `width`
bits. A feature is 1 where its `mask` has the bit of the row's code in the feature's column.
"""

import numpy as np

from learnsynth._utils.jit import kernel, lowest_bit

COUNT_BITS, CODES = 18, 64
_COUNTS = (1 << COUNT_BITS) - 1
_HALF = 32  # The cells of a table of six pins, once one is taken off.
_PHASES, _RECENTRINGS = 4, 2


@kernel
def push_pin(cells: np.ndarray, codes: np.ndarray, mask: np.uint64, top: int) -> None:
    """Each row's cell (rows,) loses its lowest bit, and gets a feature as bit `top`."""
    for row in range(len(cells)):
        cells[row] = cells[row] >> 1 | (mask >> codes[row] & 1) << top


@kernel
def add_entries(tallies: np.ndarray, cells: np.ndarray, entries: np.ndarray) -> None:
    for row in range(len(cells)):
        tallies[row] += entries[cells[row]]


@kernel
def cell_totals(tallies: np.ndarray, cells: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros(count, np.int64)
    for row in range(len(cells)):
        totals[cells[row]] += tallies[row]
    return totals


@kernel
def pin_gains(
    tallies: np.ndarray,
    cells: np.ndarray,
    codes: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    masks: np.ndarray,
    base: float,
    step: float,
    most: float,
) -> np.ndarray:
    """The squared error that a table saves, with each feature of `columns` as its lowest pin.

    It gives `base` plus up to `most` steps. `codes` is (all columns, rows), and the features of a
    column lie between its `starts`. Other features get minus infinity.
    """
    gains = np.full(len(masks), -np.inf)
    histogram = np.zeros((CODES, _HALF), np.int64)
    sides = np.zeros(2 * _HALF, np.int64)
    saved = np.zeros(2 * _HALF)
    for column in columns:
        histogram[:] = 0
        own = codes[column]
        for row in range(len(cells)):
            histogram[own[row], cells[row] >> 1] += tallies[row]
        sides[:] = 0
        for code in range(CODES):
            for cell in range(_HALF):
                sides[cell] += histogram[code, cell]
        held = np.uint64(0)
        for feature in range(starts[column], starts[column + 1]):
            # One threshold differs from the last in a single code.
            changed, held = held ^ masks[feature], masks[feature]
            while changed:
                code = lowest_bit(changed)
                changed &= changed - np.uint64(1)
                sign = 1 if held >> np.uint64(code) & np.uint64(1) else -1
                for cell in range(_HALF):
                    sides[cell] -= sign * histogram[code, cell]
                    sides[_HALF + cell] += sign * histogram[code, cell]
            for cell in range(2 * _HALF):
                total, count = float(sides[cell] >> COUNT_BITS), float(sides[cell] & _COUNTS)
                entry = np.rint((total / max(count, 1.0) - base) * (1 / step))
                value = base + step * min(max(entry, 0.0), most)
                saved[cell] = value * (2 * total - count * value)
            gain = 0.0
            for cell in range(2 * _HALF):
                gain += saved[cell]
            gains[feature] = gain
    return gains


@kernel
def best_grid(
    means: np.ndarray, counts: np.ndarray, bit_price: float, min_shift: int, last_base: float
) -> tuple[float, int, int]:
    """The grid for these cells of the least squared error plus `bit_price` for each bit."""
    rows, mean, lowest, highest, least = 0.0, 0.0, np.inf, -np.inf, 0.0
    for cell in range(len(means)):
        rows, mean = rows + counts[cell], mean + counts[cell] * means[cell]
        lowest, highest = min(lowest, means[cell]), max(highest, means[cell])
    mean /= rows
    for cell in range(len(means)):
        least += counts[cell] * (means[cell] - mean) ** 2
    best, span = (mean, min_shift, 0), int(np.log2(highest - lowest + 1)) + 1
    # A rare cell may lie far from the bulk, and then is better clipped.
    bulk = min(span - 1, int(np.log2(np.sqrt(least / rows) + 1)) + 1)
    for width in range(1, max(2, span - min_shift + 1)):
        if width * bit_price >= least:
            break
        most = 2.0**width - 1
        for shift in range(max(min_shift, bulk - width), max(min_shift, span - width) + 1):
            step = 2.0**shift
            for phase in range(_PHASES + 2):
                # From the grid that starts at the lowest cell to that which ends at the highest.
                base = lowest + (highest - lowest - most * step) * phase / (_PHASES - 1)
                base = last_base if phase == _PHASES else base
                base = mean - most * step / 2 if phase > _PHASES else base
                for _ in range(_RECENTRINGS):
                    error, drift = width * bit_price, 0.0
                    for cell in range(len(means)):
                        entry = min(max(np.rint((means[cell] - base) * (1 / step)), 0.0), most)
                        miss = means[cell] - base - step * entry
                        error, drift = error + counts[cell] * miss**2, drift + counts[cell] * miss
                    base, error = base + drift / rows, error - drift**2 / rows
                    if error < least:
                        least, best = error, (base, shift, width)
    return best
