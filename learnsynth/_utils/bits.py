"""Packing rows into bits, and kernels on packed bits. Row r is bit r % 64 of word r // 64."""

from functools import lru_cache

import numpy as np

from learnsynth._utils.jit import inlined, kernel, on_stack, popcount, prefetch, routine
from learnsynth._utils.simd import STRIP, load, repeated, store, within

# One bit of information, in the fixed point of `entropy`.
BIT = 1 << 20
# A tile is 64 lines of so many words, which are transposed together.
TILE_WORDS = 16
TILE_SIZE = 64 * TILE_WORDS
# Tiles of one strip a line, with a strip between them so that they share no cache sets.
_NARROW_TILE = 65 * STRIP
_NARROW_TILES = STRIP * _NARROW_TILE
_VALUES_AT_A_TIME = 1 << 19
# Keeps the difference of two numbers of up to 7 bits within an unsigned byte.
DIFFERENCE_OFFSET = 128
_ZERO = np.uint64(0)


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


def in_strips(rows: int, words: int) -> np.ndarray:
    """Room for uint64 (rows, words) that begins on a cache line, as NumPy's own does not."""
    room = np.empty(rows * words + STRIP, np.uint64)
    start = -room.ctypes.data // room.itemsize % STRIP
    return room[start : start + rows * words].reshape(rows, words)


def pack_masked(
    values: np.ndarray, sources: np.ndarray, masks: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Packed (words, ranges): bit t is `low[t] <= number & masks[t] <= high[t]`.

    An item of `sources` is the number's column in `values`, or else two columns and a shift. Where
    the two differ, the number is `(first >> shift) - (second >> shift) + DIFFERENCE_OFFSET`.
    """
    sources = sources if sources.ndim == 2 else sources[:, None] * np.array([1, 1, 0])
    used, places = np.unique(sources[:, :2], return_inverse=True)
    sources = np.column_stack([places.reshape(-1, 2), sources[:, 2]])
    ranges = masked_ranges(values.dtype, masks, low, high)
    packed = np.empty((-(-len(values) // 64), len(sources)), np.uint64)
    step = max(1, _VALUES_AT_A_TIME // (64 * max(1, len(used))))
    for start in range(0, len(packed), step):
        blocks = to_blocks(values[64 * start : 64 * (start + step)], used)
        pack_blocks(blocks, sources, ranges, packed[start : start + step])
    if len(values) % 64:
        packed[-1] &= np.uint64((1 << len(values) % 64) - 1)
    return packed


def masked_ranges(
    dtype: np.dtype, masks: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """As `pack_blocks` takes them: (ranges, 3) of mask, lowest value and span."""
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
    blocks: np.ndarray, sources: np.ndarray, ranges: np.ndarray, packed: np.ndarray
) -> None:
    """Fill `packed` (blocks, ranges). `sources` is (ranges, 3), as for `pack_masked`."""
    difference, lane = np.empty(64, blocks.dtype), blocks.dtype.type
    for word in range(len(blocks)):
        block, line = blocks[word].reshape(-1), packed[word]
        for index in range(len(sources)):
            mask, low, span = ranges[index, 0], ranges[index, 1], ranges[index, 2]
            first, second = 64 * sources[index, 0], 64 * sources[index, 1]
            if first == second:
                line[index] = within(block, first, mask, low, span)
                continue
            shifts, offsets = repeated(lane(sources[index, 2])), repeated(lane(DIFFERENCE_OFFSET))
            for at in range(0, 64, 8 * STRIP // blocks.itemsize):
                left, right = load(block, first + at) >> shifts, load(block, second + at) >> shifts
                store(difference, at, left - right + offsets)
            line[index] = within(difference, 0, mask, low, span)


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
    tiles, groups = on_stack(_NARROW_TILES, np.uint64), (len(chosen) + 63) // 64
    for start in range(first, end, STRIP):
        words = min(STRIP, end - start)
        # As many tiles are transposed as fill a cache line of the result.
        for group in range(0, groups, STRIP):
            count = min(STRIP, groups - group)
            for index in range(count):
                tile = tiles[_NARROW_TILE * index :]
                _load_lines(source, chosen[64 * (group + index) :], start, words, tile)
                _transpose_squares(tile, 64, STRIP)
            for word in range(words):
                for line in range(64):
                    row, at = result[np.uint64(64 * (start + word) + line)], STRIP * line + word
                    for index in range(STRIP):
                        if index < count:
                            value = tiles[np.uint64(_NARROW_TILE * index + at)]
                            row[np.uint64(group + index)] = value


@inlined
def _load_lines(
    source: np.ndarray, chosen: np.ndarray, start: int, words: int, tile: np.ndarray
) -> None:
    """Line i of the flat (64, `STRIP`) becomes these words of row `chosen[i]`, or zeros."""
    for line in range(64):
        store(tile, STRIP * line, repeated(_ZERO))
    for line in range(min(64, len(chosen))):
        row = source[np.uint64(chosen[line])]
        if words == STRIP:
            store(tile, STRIP * line, load(row, start))
            prefetch(row, start + 2 * STRIP - 1)
        else:
            for word in range(words):
                tile[STRIP * line + word] = row[start + word]


@routine
def transpose_tile(tile: np.ndarray) -> None:
    """In each column of words of the flat (64, `TILE_WORDS`), swap the lines with the bits."""
    _transpose_squares(tile, 64, TILE_WORDS)


@routine
def transpose_planes(planes: np.ndarray) -> None:
    """In each column of uint16 of the flat uint64 (16, `STRIP`), swap the lines with the bits."""
    _transpose_squares(planes, 16, STRIP)


@inlined
def _transpose_squares(tile: np.ndarray, lines: int, words: int) -> None:
    if lines == 64:
        _swap_corners(tile, lines, words, 32, 0x00000000FFFFFFFF)
        _swap_corners(tile, lines, words, 16, 0x0000FFFF0000FFFF)
    _swap_corners(tile, lines, words, 8, 0x00FF00FF00FF00FF)
    _swap_corners(tile, lines, words, 4, 0x0F0F0F0F0F0F0F0F)
    _swap_corners(tile, lines, words, 2, 0x3333333333333333)
    _swap_corners(tile, lines, words, 1, 0x5555555555555555)


@inlined
def _swap_corners(tile: np.ndarray, lines: int, words: int, side: int, mask: int) -> None:
    """In every square of twice this side, swap the two quarters that are off the diagonal."""
    shifts, masks = repeated(np.uint64(side)), repeated(np.uint64(mask))
    for square in range(lines // (2 * side)):
        for strip in range(side * words // STRIP):
            at = 2 * square * side * words + STRIP * strip
            upper, lower = load(tile, at), load(tile, at + side * words)
            differ = (upper >> shifts ^ lower) & masks
            store(tile, at, upper ^ differ << shifts)
            store(tile, at + side * words, lower ^ differ)


@routine
def apply_table(
    table: np.uint64, operands: np.ndarray, nets: np.ndarray, target: int, start: int, end: int
) -> None:
    """On these words, set row `target` of `nets` (nets, words) to `table` of six rows.

    Row 0 must be zeros: it stands for an operand that is not used.
    """
    a, b, result = nets[operands[0]], nets[operands[1]], nets[target]
    # Unsigned indices spare the check for a negative one.
    words = range(np.uint64(start), np.uint64(end))
    if not operands[2] | operands[3] | operands[4] | operands[5]:
        for at in words:
            result[at] = of_two(table, 0, a[at], b[at])
        return
    c, d, e, f = nets[operands[2]], nets[operands[3]], nets[operands[4]], nets[operands[5]]
    if not operands[4] | operands[5]:
        for at in words:
            result[at] = _of_four(table, 0, a[at], b[at], c[at], d[at])
        return
    for at in words:
        four = a[at], b[at], c[at], d[at]
        low = mux(e[at], _of_four(table, 0, *four), _of_four(table, 16, *four))
        high = mux(e[at], _of_four(table, 32, *four), _of_four(table, 48, *four))
        result[at] = mux(f[at], low, high)


@inlined
def mux(select: np.uint64, low: np.uint64, high: np.uint64) -> np.uint64:
    return low ^ (select & (low ^ high))


@inlined
def _entry(table: np.uint64, row: int) -> np.uint64:
    """One entry of a truth table, in all 64 bits."""
    return _ZERO - (table >> np.uint64(row) & np.uint64(1))


@inlined
def of_two(table: np.uint64, row: int, a: np.uint64, b: np.uint64) -> np.uint64:
    """The function of `a` and `b` that the four entries of `table` from `row` on define."""
    low = mux(a, _entry(table, row), _entry(table, row + 1))
    return mux(b, low, mux(a, _entry(table, row + 2), _entry(table, row + 3)))


@inlined
def _of_four(
    table: np.uint64, row: int, a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64
) -> np.uint64:
    low = mux(c, of_two(table, row, a, b), of_two(table, row + 4, a, b))
    return mux(d, low, mux(c, of_two(table, row + 8, a, b), of_two(table, row + 12, a, b)))


@routine
def add_ones(features: np.ndarray, mask: np.uint64, counts: np.ndarray) -> None:
    """To each of `counts`, add the ones that its word of `features` has under `mask`."""
    for feature in range(len(features)):
        counts[feature] += popcount(features[feature] & mask)


@lru_cache(maxsize=2)
def n_log_n(rows: int) -> np.ndarray:
    """n log2 n for n in 0..rows, in units of 1/`BIT`. Integers, so equal splits tie exactly."""
    counts = np.arange(rows + 1, dtype=np.float64)
    return np.rint(counts * np.log2(np.maximum(counts, 1)) * BIT).astype(np.int64)


@routine
def entropy(table: np.ndarray, negatives: int, positives: int) -> int:
    """The label's entropy over a set of rows, times their number. `table` is `n_log_n`."""
    # Unsigned indices spare the check for a negative one.
    return (
        table[np.uint64(negatives + positives)]
        - table[np.uint64(negatives)]
        - table[np.uint64(positives)]
    )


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
