"""What a table can win, from the sums of a sample's pulls over the cells of its inputs."""

import numpy as np

from learnsynth.bits.jit import on_stack, routine
from learnsynth.learners.vote.network import CELLS, PINS

_SMOOTHING = 5


@routine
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


@routine
def score_kept(sums: np.ndarray, kept: int) -> int:
    """The sum of |cell sums| with only the pins that the bits of `kept` mark."""
    merged = on_stack(CELLS, np.int64)
    for cell in range(CELLS):
        merged[cell & kept] += sums[cell]
    score = 0
    for cell in range(CELLS):
        score += abs(merged[cell])
    return score


@routine
def best_table(sums: np.ndarray, old: np.uint64, inertia: float) -> np.uint64:
    """Each entry is the sign of its cell's sum. A cell with little in it follows its neighbours."""
    table = np.uint64(0)
    for cell in range(CELLS):
        pull = sums[cell] + (inertia + 0.01) * (1 if old >> np.uint64(cell) & np.uint64(1) else -1)
        for place in range(PINS):
            pull += _SMOOTHING * np.sign(sums[cell ^ 1 << place])
        table |= np.uint64(pull > 0) << np.uint64(cell)
    return table
