"""Vectors for kernels, where LLVM would not find them by itself.

A strip is one cache line of an array, held in registers. Strips of one type combine lane by lane
with `+`, `-`, `*`, `&`, `|`, `^`, `<<` and `>>`, and integers with `min` and `max`. Nothing here
checks bounds, and arrays must be one-dimensional and contiguous.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from learnsynth._utils.jit import pointer_to

# The uint64 in a strip.
STRIP = 8

# LLVM's instruction for integers, and that for floats or for signed integers where it differs.
_INSTRUCTIONS: dict[Any, tuple[str, ...]] = {
    operator.add: ("add", "fadd"),
    operator.sub: ("sub", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.and_: ("and_",),
    operator.or_: ("or_",),
    operator.xor: ("xor",),
    operator.lshift: ("shl",),
    operator.rshift: ("lshr", "ashr"),
    min: (),
    max: (),
}


class _Strip(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, 64 * STRIP // dtype.bitwidth
        super().__init__(f"strip({dtype})")


@register_model(_Strip)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Strip) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def _define(operation: Any, instructions: tuple[str, ...]) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, _Strip) and left == right else None

    @lower_builtin(operation, _Strip, _Strip)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        dtype = signature.return_type.dtype
        if operation in (min, max):
            compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
            return builder.select(compare("<" if operation is min else ">", *arguments), *arguments)
        differs = dtype.signed if operation is operator.rshift else isinstance(dtype, types.Float)
        return getattr(builder, instructions[differs])(*arguments)


for _operation, _instructions in _INSTRUCTIONS.items():
    _define(_operation, _instructions)


def _lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: int) -> Any:
    """A pointer to `array[start : start + count]` as one vector."""
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(pointer_to(context, builder, kind, array, start), vector.as_pointer())


def _repeated(builder: Any, value: Any, count: int) -> Any:
    vector = ir.Constant(ir.VectorType(value.type, count), None)
    vector = builder.insert_element(vector, value, ir.Constant(ir.IntType(32), 0))
    first = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    return builder.shuffle_vector(vector, vector, first)


@intrinsic
def load(typing_context: Any, array: Any, start: Any) -> Any:
    """The strip that begins at `array[start]`."""
    kind = _Strip(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _lanes(context, builder, array, arguments[0], arguments[1], kind.lanes)
        return builder.load(pointer, align=1)

    return kind(array, types.int64), emit


@intrinsic
def store(typing_context: Any, array: Any, start: Any, strip: Any) -> Any:
    """Write a strip, from `array[start]` on."""
    kind = _Strip(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _lanes(context, builder, array, arguments[0], arguments[1], kind.lanes)
        builder.store(arguments[2], pointer, align=1)

    return types.none(array, types.int64, kind), emit


@intrinsic
def repeated(typing_context: Any, value: Any) -> Any:
    """The strip with this number in every lane."""
    kind = _Strip(value)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0], kind.lanes)

    return kind(value), emit


@intrinsic
def where(typing_context: Any, bits: Any, chosen: Any, other: Any) -> Any:
    """Lane i of `chosen` where bit i of the uint64 is set, and else that of `other`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low = builder.trunc(arguments[0], ir.IntType(chosen.lanes))
        mask = builder.bitcast(low, ir.VectorType(ir.IntType(1), chosen.lanes))
        return builder.select(mask, *arguments[1:])

    return chosen(types.uint64, chosen, chosen), emit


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
