"""How kernels are compiled.

Numba's cache does not notice an edit to a function in another file. After changing a function that
kernels elsewhere call, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit, types
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, to run without the interpreter lock."""
    try:
        return cast(Function, njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:  # No folder for the cache is writable.
        return cast(Function, njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A step of a kernel's inner loop, which must become part of it for the loop to vectorise."""
    return cast(Function, njit(forceinline=True, error_model="numpy")(function))


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The set bits of a uint64, as int64. LLVM vectorises loops around it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit
