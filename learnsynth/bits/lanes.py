"""Between the bits of a word and a run of array elements, one lane a bit.

These are written as LLVM vectors, which become mask instructions where the processor has them.
They check no bounds, and take one-dimensional contiguous arrays.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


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
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The place of the lowest set bit of a uint64 that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.uint64), emit
