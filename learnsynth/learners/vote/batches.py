"""The rows of one round. Most rows are easy and teach little, so few of those are kept."""

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.transposing import transpose
from learnsynth.learners.vote.loss import CHUNK, evaluate, to_chances
from learnsynth.learners.vote.network import Network
from learnsynth.learners.vote.supply import Lessons, Supply

_WORDS_AT_A_TIME = 128
_LEAST_KEPT = 0.05


def gather(
    supply: Supply, network: Network, gain: float, rows: int, generator: np.random.Generator
) -> Lessons:
    """About this many rows, or all that there are, with `tests` turned to (tests, words).

    A row is kept with a chance that grows with how hard it is, and weighted to make up for that.
    """
    if 64 * supply.words <= 1.5 * rows:
        whole = supply.take(int(supply.words), generator)
        padding = -len(whole.weights) % CHUNK
        return Lessons(
            np.pad(whole.tests.T, ((0, 0), (0, padding // 64))),
            np.pad(whole.targets, ((0, 0), (0, padding))),
            np.pad(whole.weights, (0, padding)),
        )

    order, tests = network.in_order(), network.first_slot - 1
    words = int(min(_WORDS_AT_A_TIME, supply.words))
    values = np.zeros((len(network.holds), words), np.uint64)
    chances = np.empty((len(network.biases), 64 * words), np.float32)
    by_row = np.empty((64 * words, -(-tests // 64)), np.uint64)
    kept_rows = np.empty((rows, by_row.shape[1]), np.uint64)
    targets, weights = np.empty((len(chances), rows), np.float32), np.empty(rows, np.float32)
    # With few rows to choose from, none should come twice.
    least = max(_LEAST_KEPT, 0.7 * rows / (64 * supply.words))
    count = 0
    while count < rows:
        lessons = supply.take(words, generator)
        values[1 : 1 + tests] = lessons.tests.T
        evaluate(network, order, values, chances)
        to_chances(chances, gain)
        need = lessons.weights * np.sqrt(_hardness(chances, lessons.targets))
        usual = np.sqrt(1.5 * np.mean(need**2)) + 1e-9
        share = np.clip(need / usual, least, 1) * (lessons.weights > 0)
        kept = np.flatnonzero(generator.random(len(share)) < share)[: rows - count]
        transpose(values, np.arange(1, 1 + tests), by_row)
        places = slice(count, count + len(kept))
        kept_rows[places], targets[:, places] = by_row[kept], lessons.targets[:, kept]
        weights[places] = lessons.weights[kept] / share[kept]
        count += len(kept)
    by_test = np.empty((64 * by_row.shape[1], rows // 64), np.uint64)
    transpose(kept_rows, np.arange(rows), by_test)
    return Lessons(by_test[:tests], targets, weights)


@kernel
def _hardness(chances: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How far each row's loss moves with one vote, roughly."""
    hardness = np.zeros(chances.shape[1], np.float32)
    for label in range(len(chances)):
        chance, target = chances[label], targets[label]
        for row in range(len(hardness)):
            doubt = chance[row] * (np.float32(1) - chance[row])
            hardness[row] += abs(chance[row] - target[row]) + np.float32(0.25) * doubt
    return hardness
