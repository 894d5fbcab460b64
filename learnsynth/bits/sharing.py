"""Pieces of work that threads share inside kernels, where a piece takes microseconds.

One thread posts them, and takes them too. So it never waits for a helper that has yet to start,
and the results must not depend on who took which.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from learnsynth.bits.jit import inlined

# A cache line apart.
_UNCLAIMED, _UNFINISHED, _CLOSED = 0, 8, 16

# Where cores are short, a thread that waits must give way to one that works.
give_way = types.ExternalFunction("sched_yield", types.intc())


def new_queue() -> np.ndarray:
    return np.zeros(_CLOSED + 1, np.int64)


def close(queue: np.ndarray) -> None:
    queue[_CLOSED] = 1


@inlined
def is_open(queue: np.ndarray) -> bool:
    return not _read(queue, _CLOSED)


@inlined
def post(queue: np.ndarray, pieces: int) -> None:
    queue[_UNFINISHED] = pieces
    _update("xchg", queue, _UNCLAIMED, pieces)


@inlined
def claim_piece(queue: np.ndarray) -> int:
    """The number of a piece that is now this thread's to finish, or less than 0 for none."""
    return _update("sub", queue, _UNCLAIMED, 1) - 1 if _read(queue, _UNCLAIMED) > 0 else -1


@inlined
def finish_piece(queue: np.ndarray) -> None:
    _update("sub", queue, _UNFINISHED, 1)


@inlined
def is_finished(queue: np.ndarray) -> bool:
    return not _read(queue, _UNFINISHED)


def _place(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def _read(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_place(context, builder, array, *arguments), "acquire", 8)

    return types.int64(array, types.int64), emit


@intrinsic(prefer_literal=True)
def _update(typing_context: Any, operation: Any, array: Any, index: Any, value: Any) -> Any:
    """One of LLVM's atomic operations. Gives the value from before it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = _place(context, builder, array, *arguments[1:3])
        return builder.atomic_rmw(operation.literal_value, place, arguments[3], "acq_rel")

    return types.int64(operation, array, types.int64, types.int64), emit
