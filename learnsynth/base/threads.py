"""Work on many rows, on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

# About the bytes that a core works through in the time that it takes to start a thread.
_WORTH_A_THREAD = 1 << 21

Result = TypeVar("Result")


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def in_parts(work: Callable[[slice], Result], rows: int, bytes_per_row: int) -> list[Result]:
    """Call `work` on runs that make up all the rows. It must release the interpreter lock."""
    parts = min(rows, rows * bytes_per_row // _WORTH_A_THREAD)
    if parts < 2:
        return [work(slice(0, rows))] if rows else []
    parts = min(parts, available_cores())
    ends = [rows * part // parts for part in range(parts + 1)]
    own, *others = (slice(*pair) for pair in pairwise(ends))
    with ThreadPoolExecutor(parts) as pool:
        theirs = pool.map(work, others)
        return [work(own), *theirs]
