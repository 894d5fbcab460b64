"""Between rows of values and 64-bit words. Row r is bit r % 64 of word r // 64."""

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.lanes import within

_VALUES_AT_A_TIME = 1 << 19


def pack(bits: np.ndarray) -> np.ndarray:
    """Booleans (..., rows) to uint64 (..., words), padded with zeros."""
    packed = np.packbits(bits, axis=-1, bitorder="little")
    padded = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8) * 8), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view(np.uint64)


def unpack(words: np.ndarray, rows: int) -> np.ndarray:
    """uint64 (..., words) to 0/1 bytes (..., rows)."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=rows, bitorder="little")


def pack_ranges(
    values: np.ndarray, fields: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Test t is `low[t] <= values[:, fields[t]] <= high[t]`. Gives (words, tests)."""
    return pack_masked(values, fields, np.full(len(fields), ~np.uint64(0)), low, high)


def pack_masked(
    values: np.ndarray, fields: np.ndarray, masks: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Test t is `low[t] <= values[:, fields[t]] & masks[t] <= high[t]`. Gives (words, tests)."""
    used, places = np.unique(fields, return_inverse=True)
    ranges = masked_ranges(values.dtype, masks, low, high)
    packed = np.empty((-(-len(values) // 64), len(places)), np.uint64)
    step = max(1, _VALUES_AT_A_TIME // (64 * max(1, len(used))))
    for start in range(0, len(packed), step):
        blocks = to_blocks(values[64 * start : 64 * (start + step)], used)
        pack_blocks(blocks, places, ranges, packed[start : start + step])
    if len(values) % 64:
        packed[-1] &= np.uint64((1 << len(values) % 64) - 1)
    return packed


def masked_ranges(
    dtype: np.dtype, masks: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Tests as `pack_blocks` takes them: (tests, 3) of mask, lowest value and span."""
    largest = np.uint64(np.iinfo(dtype).max)
    masks, low, high = (each.astype(np.uint64) for each in (masks, low, high))
    ranges = np.stack([masks & largest, low, np.minimum(high, largest) - low], axis=1)
    ranges[low > largest] = 0, 1, 0
    return ranges.astype(dtype)


def to_blocks(values: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """These fields of (rows, all fields), as (blocks, fields, 64), padded with zeros."""
    blocks = np.zeros((-(-len(values) // 64), len(fields), 64), values.dtype)
    # Always read-only, so that Numba compiles one version for each integer type.
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    _fill_blocks(values, fields.astype(np.uint64), blocks)
    return blocks


@kernel
def _fill_blocks(values: np.ndarray, fields: np.ndarray, blocks: np.ndarray) -> None:
    for row in range(len(values)):
        line, block, lane = values[row], blocks[row >> 6], np.uint64(row & 63)
        for place in range(len(fields)):
            block[place, lane] = line[fields[place]]


@kernel
def pack_blocks(
    blocks: np.ndarray, places: np.ndarray, ranges: np.ndarray, packed: np.ndarray
) -> None:
    """Fill `packed` (blocks, tests). Test t reads field `places[t]` of `blocks`."""
    for word in range(len(blocks)):
        block, line = blocks[word].reshape(-1), packed[word]
        for test in range(len(places)):
            mask, low, span = ranges[test, 0], ranges[test, 1], ranges[test, 2]
            line[test] = within(block, 64 * places[test], mask, low, span)
