"""A sample of the rows that care about one table, summed over the cells of its inputs.

Each sampled row has a whole-numbered pull: positive if it wants the table to say 1.
"""

from typing import NamedTuple

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.lanes import add_where, lowest_bit, within
from learnsynth.learners.vote.network import PINS

CELLS = 1 << PINS
# All sums of pulls fit 16 bits.
MOST_PULL = (1 << 15) - 1
_SMOOTHING = 5


class Sample(NamedTuple):
    rows: np.ndarray  # uint32 (MOST_PULL,)
    pulls: np.ndarray  # int16 (MOST_PULL,)
    sorted_rows: np.ndarray
    sorted_pulls: np.ndarray
    strengths: np.ndarray  # uint16 (rows,)
    cells: np.ndarray  # uint8 (rows,)

    @classmethod
    def for_rows(cls, rows: int) -> "Sample":
        room = MOST_PULL + 4 * CELLS
        rows_drawn, pulls = np.zeros((2, room), np.uint32), np.zeros((2, room), np.int16)
        strengths, cells = np.zeros(rows, np.uint16), np.zeros(rows, np.uint8)
        return cls(rows_drawn[0], pulls[0], rows_drawn[1], pulls[1], strengths, cells)


@kernel
def draw(
    sample: Sample, rises: np.ndarray, scale: float, noise: np.ndarray, output: np.ndarray
) -> int:
    """Round each row's `rises * scale` at random, and list those that are left. Gives how many.

    `output` is the table's packed value, whose flipping the rises are for.
    """
    strengths, factor = sample.strengths, np.float32(scale)
    for row in range(len(rises)):
        strengths[row] = np.int32(abs(rises[row]) * factor + noise[row])
    count, total = 0, np.int64(0)
    rows, pulls = sample.rows, sample.pulls
    for word in range(len(output)):
        drawn = within(strengths, 64 * word, 0xFFFF, 1, 0xFFFE)
        while drawn:
            bit = lowest_bit(drawn)
            drawn &= drawn - np.uint64(1)
            at = np.uint64(64 * word + bit)
            strength = np.int64(strengths[at])
            total += strength
            if total > MOST_PULL:
                return count
            against = np.int64(output[word] >> np.uint64(bit) & np.uint64(1)) ^ (rises[at] > 0)
            rows[np.uint64(count)], pulls[np.uint64(count)] = at, strength * (1 - 2 * against)
            count += 1
    return count


@kernel
def spread_of(sample: Sample, count: int) -> float:
    """The standard deviation of a sum of the pulls with random signs."""
    squares = 0
    for pull in sample.pulls[:count]:
        squares += pull * pull
    return np.sqrt(squares)


@kernel
def sum_cells(
    sample: Sample, count: int, values: np.ndarray, pins: np.ndarray, sums: np.ndarray
) -> None:
    """Find each row's cell for these pins, and fill `sums` (64,) with the cells' pulls."""
    cells, rows, pulls = sample.cells, sample.rows, sample.pulls
    for row in range(len(cells)):
        cells[row] = 0
    for place in range(PINS):
        if pins[place]:
            column = values[pins[place]]
            for word in range(len(column)):
                add_where(cells, 64 * word, column[word], 1 << place)
    for cell in range(CELLS):
        sums[cell] = 0
    for index in range(count):
        sums[cells[rows[index]]] += pulls[index]


@kernel
def sum_offers(sample: Sample, count: int, offers: np.ndarray, sums: np.ndarray) -> None:
    """Fill `sums` (cells, offers) with each cell's pulls on the rows where each offer is 1.

    `offers` is uint32 (rows, offers / 32). `sum_cells` must have found the cells.
    """
    cells, rows, pulls = sample.cells, sample.sorted_rows, sample.sorted_pulls
    ends = np.zeros(len(sums) + 1, np.uint64)
    for index in range(count):
        ends[cells[sample.rows[index]] + 1] += np.uint64(1)
    # Rows are added four at a time, so each cell is padded with rows that do not pull.
    for cell in range(len(sums)):
        ends[cell + 1] = ends[cell] + (ends[cell + 1] + np.uint64(3) & ~np.uint64(3))
    for index in range(ends[len(sums)]):
        rows[index] = pulls[index] = 0
    filled = ends.copy()
    for index in range(count):
        row = sample.rows[index]
        at = filled[cells[row]]
        filled[cells[row]] = at + np.uint64(1)
        rows[at], pulls[at] = row, sample.pulls[index]
    for cell in range(len(sums)):
        line = sums[cell]
        for offer in range(len(line)):
            line[offer] = 0
        for at in range(np.int64(ends[cell]), np.int64(ends[cell + 1]), 4):
            a, b, c, d = rows[at], rows[at + 1], rows[at + 2], rows[at + 3]
            first, second, third, fourth = pulls[at], pulls[at + 1], pulls[at + 2], pulls[at + 3]
            for part in range(offers.shape[1]):
                masks = offers[a, part], offers[b, part], offers[c, part], offers[d, part]
                add_where(line, 32 * part, masks[0], first)
                add_where(line, 32 * part, masks[1], second)
                add_where(line, 32 * part, masks[2], third)
                add_where(line, 32 * part, masks[3], fourth)


@kernel
def score_offers(sums: np.ndarray, by_offer: np.ndarray, place: int, scores: np.ndarray) -> None:
    """Fill `scores` with the sum of |cell sums| if each offer took this pin; -1 means all pins."""
    for offer in range(len(scores)):
        scores[offer] = 0
    if place < 0:
        total = np.int16(0)
        for cell in range(len(by_offer)):
            total, line = np.int16(total + sums[cell]), by_offer[cell]
            for offer in range(len(scores)):
                scores[offer] += line[offer]
        for offer in range(len(scores)):
            scores[offer] = abs(scores[offer]) + abs(np.int16(total - scores[offer]))
        return
    for cell in range(len(by_offer)):
        if not cell >> place & 1:
            low, high = by_offer[cell], by_offer[cell | 1 << place]
            total = np.int16(sums[cell] + sums[cell | 1 << place])
            for offer in range(len(scores)):
                inside = np.int16(low[offer] + high[offer])
                scores[offer] += abs(inside) + abs(np.int16(total - inside))


@kernel
def score_kept(sums: np.ndarray, kept: int) -> int:
    """The sum of |cell sums| with only the pins that the bits of `kept` mark."""
    merged = np.zeros(CELLS, np.int64)
    for cell in range(CELLS):
        merged[cell & kept] += sums[cell]
    return int(np.abs(merged).sum())


@kernel
def best_table(sums: np.ndarray, old: np.uint64, inertia: float) -> np.uint64:
    """Each entry is the sign of its cell's sum. A cell with little in it follows its neighbours."""
    table = np.uint64(0)
    for cell in range(CELLS):
        pull = sums[cell] + (inertia + 0.01) * (1 if old >> np.uint64(cell) & np.uint64(1) else -1)
        for place in range(PINS):
            pull += _SMOOTHING * np.sign(sums[cell ^ 1 << place])
        table |= np.uint64(pull > 0) << np.uint64(cell)
    return table
