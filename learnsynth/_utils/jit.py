"""How kernels are compiled, and the intrinsics that they call.

Compiling is most of a first run. A routine is compiled once for each set of types, whatever
constants it is given, and with no entry from Python. Most need no memory from the heap, which also
spares them counting references to every array that they are passed.

Numba's cache does not notice an edit to a function in another file. After changing a function that
kernels elsewhere call, delete the `__pycache__` folders.

The intrinsics on arrays check no bounds, and take one-dimensional contiguous arrays.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, event
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from learnsynth._utils.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

_has_compiled = threading.Event()
# Lets another thread run. Where cores are short, one that waits must give way to one that works.
yield_thread = types.ExternalFunction("sched_yield", types.intc())


def kernel(function: Function) -> Function:
    """Called from Python. It is compiled on first use, and runs without the interpreter lock."""
    try:
        return cast(Function, njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder for the cache is writable.
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def is_cache_cold(wanted: Any) -> bool:
    """Whether others had to be compiled, and this kernel is not loaded and can be cached."""
    return _has_compiled.is_set() and not wanted.signatures and bool(wanted.stats.cache_path)


def routine(function: Function) -> Function:
    """Called from kernels. It makes no array but by `on_stack`, and is returned none.

    It could not free one. A routine that needs to is an `allocating_routine`.
    """
    return cast(Function, _Routine(function, _nrt=False))


def allocating_routine(function: Function) -> Function:
    """Called from kernels, and may make arrays on the heap."""
    return cast(Function, _Routine(function, _nrt=True))


def inlined(function: Function) -> Function:
    """A routine that must melt into its caller's inner loop, for that to vectorise."""
    return cast(Function, _Routine(function, _nrt=False, forceinline=True))


class _Routine(CPUDispatcher):
    """Constants and int32 are passed as int64. From Python it runs uncompiled."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        hidden = {"nopython": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=_OPTIONS | hidden | options)

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        plain = map(types.unliteral, arguments)
        wide = tuple(types.int64 if kind == types.int32 else kind for kind in plain)
        return super().get_call_template(wide, keywords)


class _Notice(event.Listener):
    """Tells the user, once, why a first run is slow."""

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("learnsynth.")
        if is_ours and not _has_compiled.is_set():
            _has_compiled.set()
            log.info("Compiling kernels for this processor. Later runs load them from a cache")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The set bits of a uint64, as int64. LLVM vectorises loops around it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


@intrinsic
def lowest_bit(typing_context: Any, word: Any) -> Any:
    """The place of the lowest set bit of a uint64 that is not zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.uint64), emit


@intrinsic(prefer_literal=True)
def on_stack(typing_context: Any, length: Any, dtype: Any) -> Any:
    """Zeros that last until the calling function returns. `length` must be a constant."""
    kind = types.Array(dtype.instance_type, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item, count = context.get_data_type(kind.dtype), length.literal_value
        size = context.get_abi_sizeof(item)
        data = cgutils.alloca_once(builder, item, count)
        cgutils.memset(builder, data, cgutils.intp_t(count * size), 0)
        array = context.make_array(kind)(context, builder)
        populate_array(array, data, [cgutils.intp_t(count)], [cgutils.intp_t(size)], size, None)
        return array._getvalue()

    return kind(length, dtype), emit


def pointer_to(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    """A pointer to `array[index]`."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Have `array[index]` on its way into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.bitcast(pointer_to(context, builder, array, *arguments), cgutils.voidptr_t)
        to_read_data_soon = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [place.type, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [place, *to_read_data_soon])

    return types.none(array, types.int64), emit


@intrinsic
def call_address(typing_context: Any, address: Any, first: Any, second: Any, count: Any) -> Any:
    """Call the machine code at an address with the data of two arrays, and an int64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip((first, second), arguments[1:3], strict=True)
        given = [pointer_to(context, builder, *each, cgutils.intp_t(0)) for each in arrays]
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (*given, arguments[3])])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [*given, arguments[3]])

    return types.none(types.int64, first, second, types.int64), emit


@intrinsic
def atomic_read(typing_context: Any, array: Any, index: Any) -> Any:
    """`array[index]` of int64, after all that its writer did before writing it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(pointer_to(context, builder, array, *arguments), "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic(prefer_literal=True)
def atomic_update(typing_context: Any, operation: Any, array: Any, index: Any, value: Any) -> Any:
    """One of LLVM's atomic operations on `array[index]` of int64. Gives the value before it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = pointer_to(context, builder, array, *arguments[1:3])
        return builder.atomic_rmw(operation.literal_value, place, arguments[3], "acq_rel")

    return types.int64(operation, array, types.int64, types.int64), emit
