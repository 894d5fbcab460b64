"""Turning packed matrices on their side, a tile of 64 lines at a time."""

import numpy as np

from learnsynth.bits.jit import inlined, kernel, on_stack, routine
from learnsynth.bits.lanes import STRIP, swap_bits

TILE_WORDS = 16
TILE_SIZE = 64 * TILE_WORDS
_ZERO = np.uint64(0)


@kernel
def transpose(source: np.ndarray, chosen: np.ndarray, result: np.ndarray) -> None:
    """Bit j of row i of `result` becomes bit i of row `chosen[j]` of `source`.

    `source` is (any, words), and `result` (64 * words, ceil(chosen / 64)) or wider. Bits past
    `chosen` in the last word are zero.
    """
    transpose_words(source, chosen, result, 0, source.shape[1])


@routine
def transpose_words(
    source: np.ndarray, chosen: np.ndarray, result: np.ndarray, first: int, end: int
) -> None:
    """What `transpose` does with these words of `source`."""
    tile = on_stack(TILE_SIZE, np.uint64)
    for start in range(first, end, TILE_WORDS):
        words = min(TILE_WORDS, end - start)
        for group in range((len(chosen) + 63) // 64):
            for line in range(64):
                is_chosen = 64 * group + line < len(chosen)
                row = source[chosen[64 * group + line] if is_chosen else 0, start:]
                for word in range(words):
                    tile[np.uint64(line * TILE_WORDS + word)] = row[word] if is_chosen else _ZERO
            transpose_tile(tile)
            for word in range(words):
                top = 64 * (start + word)
                for line in range(64):
                    result[np.uint64(top + line), group] = tile[np.uint64(line * TILE_WORDS + word)]


@routine
def transpose_tile(tile: np.ndarray) -> None:
    """In each column of words of the flat (64, `TILE_WORDS`), swap the lines with the bits."""
    _swap_corners(tile, 32, 0x00000000FFFFFFFF)
    _swap_corners(tile, 16, 0x0000FFFF0000FFFF)
    _swap_corners(tile, 8, 0x00FF00FF00FF00FF)
    _swap_corners(tile, 4, 0x0F0F0F0F0F0F0F0F)
    _swap_corners(tile, 2, 0x3333333333333333)
    _swap_corners(tile, 1, 0x5555555555555555)


@inlined
def _swap_corners(tile: np.ndarray, side: int, mask: int) -> None:
    """In every square of twice this side, swap the two quarters that are off the diagonal."""
    for square in range(32 // side):
        for strip in range(side * TILE_WORDS // STRIP):
            upper = 2 * square * side * TILE_WORDS + STRIP * strip
            swap_bits(tile, upper, upper + side * TILE_WORDS, side, mask)
