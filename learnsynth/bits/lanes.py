"""Between the bits of a word and a run of array elements, one lane a bit.

These are written as LLVM vectors, which become mask instructions where the processor has them.
They check no bounds, and take one-dimensional contiguous arrays.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A strip is so many uint64: one cache line.
STRIP = 8


def in_strips(rows: int, words: int) -> np.ndarray:
    """Room for uint64 (rows, words) that begins on a cache line, as NumPy's own does not."""
    room = np.empty(rows * words + STRIP, np.uint64)
    start = -room.ctypes.data // room.itemsize % STRIP
    return room[start : start + rows * words].reshape(rows, words)


def _lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: int) -> Any:
    """A pointer to `array[start : start + count]` as one vector."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _repeated(builder: Any, value: Any, count: int) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, count), None)
    vector = builder.insert_element(vector, value, ir.Constant(ir.IntType(32), 0))
    first = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    return builder.shuffle_vector(vector, vector, first)


@intrinsic
def add_where(typing_context: Any, array: Any, start: Any, word: Any, value: Any) -> Any:
    """Add `value` to `array[start + i]` for each set bit i of `word`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _lanes(context, builder, array, arguments[0], arguments[1], word.bitwidth)
        old = builder.load(pointer, align=1)
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        new = add(old, _repeated(builder, arguments[3], word.bitwidth))
        mask = builder.bitcast(arguments[2], ir.VectorType(ir.IntType(1), word.bitwidth))
        builder.store(builder.select(mask, new, old), pointer, align=1)

    return types.none(array, types.int64, word, array.dtype), emit


@intrinsic
def within(typing_context: Any, array: Any, start: Any, mask: Any, low: Any, span: Any) -> Any:
    """A uint64 whose bit i is `low <= array[start + i] & mask <= low + span`. All are unsigned."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(
            _lanes(context, builder, array, arguments[0], arguments[1], 64), align=1
        )
        masks, lows, spans = (_repeated(builder, each, 64) for each in arguments[2:])
        inside = builder.icmp_unsigned("<=", builder.sub(builder.and_(values, masks), lows), spans)
        return builder.bitcast(inside, ir.IntType(64))

    return types.uint64(array, types.int64, *[array.dtype] * 3), emit


@intrinsic
def copy_strip(
    typing_context: Any, target: Any, at: Any, source: Any, start: Any, mask: Any
) -> Any:
    """`target[at : at + STRIP] = source[start : start + STRIP] ^ mask`, on uint64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.load(
            _lanes(context, builder, source, arguments[2], arguments[3], STRIP), align=1
        )
        words = builder.xor(words, _repeated(builder, arguments[4], STRIP))
        builder.store(
            words, _lanes(context, builder, target, arguments[0], arguments[1], STRIP), align=1
        )

    return types.none(target, types.int64, source, types.int64, types.uint64), emit


@intrinsic
def add_strips(typing_context: Any, array: Any, start: Any, carries: Any) -> Any:
    """A full adder on the three strips from `start`. The sums replace the first of them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words, first, carried = arguments
        places = [builder.add(first, first.type(STRIP * strip)) for strip in range(3)] + [carried]
        strips = [_lanes(context, builder, array, words, place, STRIP) for place in places]
        a, b, c = (builder.load(strip, align=1) for strip in strips[:3])
        differ = builder.xor(a, b)
        builder.store(builder.xor(differ, c), strips[0], align=1)
        builder.store(builder.or_(builder.and_(a, b), builder.and_(differ, c)), strips[3], align=1)

    return types.none(array, types.int64, types.int64), emit


@intrinsic
def swap_bits(
    typing_context: Any, array: Any, upper: Any, lower: Any, shift: Any, mask: Any
) -> Any:
    """Swap the bits `mask << shift` of the strip at `upper` with `mask` of that at `lower`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        strips = [_lanes(context, builder, array, arguments[0], at, STRIP) for at in arguments[1:3]]
        a, b = (builder.load(strip, align=1) for strip in strips)
        shifts, masks = (_repeated(builder, each, STRIP) for each in arguments[3:])
        differ = builder.and_(builder.xor(builder.lshr(a, shifts), b), masks)
        builder.store(builder.xor(a, builder.shl(differ, shifts)), strips[0], align=1)
        builder.store(builder.xor(b, differ), strips[1], align=1)

    return types.none(array, *[types.int64] * 4), emit


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Have `array[index]` on its way into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        element = _lanes(context, builder, array, arguments[0], arguments[1], 1)
        place = builder.bitcast(element, cgutils.voidptr_t)
        to_read_data_soon = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [place, *to_read_data_soon])

    return types.none(array, types.int64), emit


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The place of the lowest set bit of a uint64 that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.uint64), emit
