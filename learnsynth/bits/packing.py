"""Between rows of values and 64-bit words. Row r is bit r % 64 of word r // 64."""

import numpy as np

from learnsynth.bits.jit import kernel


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
    return _pack(values, fields, np.full(len(fields), ~np.uint64(0)), low, high)


def pack_bits(values: np.ndarray, fields: np.ndarray, bits: np.ndarray) -> np.ndarray:
    """Test t is bit `bits[t]` of `values[:, fields[t]]`. Gives (words, tests)."""
    masks = np.uint64(1) << bits.astype(np.uint64)
    return _pack(values, fields, masks, masks, masks)


def _pack(
    values: np.ndarray, fields: np.ndarray, masks: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    packed = np.empty((-(-len(values) // 64), len(fields)), np.uint64)
    # Always read-only, so that Numba compiles one version for each integer type.
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    low, high = low.astype(np.uint64), high.astype(np.uint64)
    _pack_masked_ranges(values, fields.astype(np.int64), masks, low, high, packed)
    return packed


@kernel
def _pack_masked_ranges(
    values: np.ndarray,
    fields: np.ndarray,
    masks: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    packed: np.ndarray,
) -> None:
    """Fill `packed` (words, tests) from `values` (rows, fields). Fastest with sorted `fields`."""
    column = np.zeros(64, np.uint64)
    for word in range(packed.shape[0]):
        block = values[64 * word : 64 * word + 64]
        rows = block.shape[0]
        present = ~np.uint64(0) >> np.uint64(64 - rows)
        loaded = -1
        for test in range(len(fields)):
            if fields[test] != loaded:
                loaded = fields[test]
                for row in range(rows):
                    column[row] = block[row, np.uint64(loaded)]
            mask, least, span = masks[test], low[test], high[test] - low[test]
            result = np.uint64(0)
            for row in range(len(column)):
                result |= np.uint64((column[row] & mask) - least <= span) << np.uint64(row)
            packed[word, test] = result & present
