"""Random numbers inside kernels, from a state of one uint64 that the caller owns."""

import numpy as np

from learnsynth._utils.jit import inlined, lowest_bit, popcount, routine


@inlined
def uniform(state: np.ndarray) -> float:
    """SplitMix64. Numba's own generator has one state for each thread, so results would vary."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.float64(mixed >> np.uint64(11)) / 2.0**53


@inlined
def below(state: np.ndarray, count: int) -> int:
    return int(uniform(state) * count)


@routine
def random_row(rows: np.ndarray, state: np.ndarray) -> tuple[int, np.uint64]:
    """The word and the bit of one of these packed rows, or word -1 if there is none."""
    total = 0
    for word in range(len(rows)):
        total += popcount(rows[word])
    skipped = below(state, total)
    for word in range(len(rows)):
        bits = rows[word]
        if popcount(bits) > skipped:
            for _ in range(skipped):
                bits &= bits - np.uint64(1)
            return word, np.uint64(lowest_bit(bits))
        skipped -= popcount(bits)
    return -1, np.uint64(0)
