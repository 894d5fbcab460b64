"""Turning a packed matrix on its side."""

import numpy as np

from learnsynth.bits.jit import inlined, kernel

_WORDS = 16


@kernel
def transpose(source: np.ndarray, chosen: np.ndarray, result: np.ndarray) -> None:
    """Bit j of row i of `result` becomes bit i of row `chosen[j]` of `source`.

    `source` is (any, words), and `result` (64 * words, ceil(chosen / 64)) or wider. Bits past
    `chosen` in the last word are zero.
    """
    tile = np.zeros(64 * _WORDS, np.uint64)
    for start in range(0, source.shape[1], _WORDS):
        words = min(_WORDS, source.shape[1] - start)
        for group in range((len(chosen) + 63) // 64):
            for line in range(64):
                if 64 * group + line < len(chosen):
                    row = np.uint64(chosen[64 * group + line])
                    for word in range(words):
                        tile[np.uint64(line * _WORDS + word)] = source[row, np.uint64(start + word)]
                else:
                    for word in range(_WORDS):
                        tile[np.uint64(line * _WORDS + word)] = 0
            _swap_corners(tile, 32, 0x00000000FFFFFFFF)
            _swap_corners(tile, 16, 0x0000FFFF0000FFFF)
            _swap_corners(tile, 8, 0x00FF00FF00FF00FF)
            _swap_corners(tile, 4, 0x0F0F0F0F0F0F0F0F)
            _swap_corners(tile, 2, 0x3333333333333333)
            _swap_corners(tile, 1, 0x5555555555555555)
            for word in range(words):
                first = 64 * (start + word)
                for line in range(64):
                    result[np.uint64(first + line), group] = tile[np.uint64(line * _WORDS + word)]


@inlined
def _swap_corners(tile: np.ndarray, side: int, mask: int) -> None:
    """In every square of twice this side, swap the two quarters that are off the diagonal."""
    shift, reach = np.uint64(side), np.uint64(side * _WORDS)
    for square in range(32 // side):
        first = np.uint64(2 * square * side * _WORDS)
        for at in range(side * _WORDS):
            upper = first + np.uint64(at)
            differs = (tile[upper] >> shift ^ tile[upper + reach]) & np.uint64(mask)
            tile[upper] ^= differs << shift
            tile[upper + reach] ^= differs
