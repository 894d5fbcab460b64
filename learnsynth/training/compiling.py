"""On a first run, a child process compiles the kernels that the race will need last.

Numba compiles one function at a time in a process, and vote's take as long as most others.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from learnsynth._utils.jit import is_cache_cold
from learnsynth.data.encoding import Encoding
from learnsynth.data.fields import Field
from learnsynth.data.rows import Rows
from learnsynth.hardware.batch_simulation import Answerer
from learnsynth.hardware.minimize.restructure import merge_equal_nodes
from learnsynth.hardware.targets import Goal
from learnsynth.hardware.tools.runner import python_module, started, workspace
from learnsynth.learners.problem import Problem, netlist_of
from learnsynth.learners.registry import LEARNERS
from learnsynth.learners.vote.moves import take_steps


@contextmanager
def compiling_ahead(problem: Problem, may_start_tools: bool) -> Iterator[Callable[[], object]]:
    """Gives a function that waits until vote's kernels are in the cache."""
    may_vote = problem.patterns is None and not problem.exact
    if not (may_start_tools and may_vote and problem.jobs > 1 and is_cache_cold(take_steps)):
        yield lambda: None
        return
    command = python_module(__name__, problem.encoding.dtype.name)
    with workspace({}) as folder, started("Numba", command, folder) as child:
        assert child.stdout is not None
        yield child.stdout.readline


def _exercise(dtype: np.dtype) -> None:
    """There are enough rows for vote to sample them, and to share its steps."""
    values = np.random.default_rng(0).integers(0, 4, (60_000, 4), dtype)
    rows = Rows(values, values.sum(axis=1, dtype=np.int64) // 7, np.ones(len(values)))
    width = 8 * dtype.itemsize
    encoding = Encoding(tuple(Field(f"x{n}", "number", width, n * width) for n in range(4)))
    goal = Goal(limit=20)
    problem = Problem(encoding, 2, rows, rows, goal=goal, augment=False, effort=0.05, jobs=2)
    (vote,) = deque(LEARNERS["vote"](problem), maxlen=1)
    print("vote", flush=True)
    deque(LEARNERS["muesli"](problem), maxlen=0)
    Answerer(merge_equal_nodes(netlist_of(vote.build, encoding)), encoding)(values)


if __name__ == "__main__":
    _exercise(np.dtype(sys.argv[1]))
