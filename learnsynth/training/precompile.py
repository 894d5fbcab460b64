"""On a first run, a child process compiles the kernels that the race will need last.

Numba compiles one function at a time in a process, and vote's take as long as most others.
"""

import sys
from collections import deque
from contextlib import ExitStack

import numpy as np

from learnsynth._utils.jit import is_cache_cold
from learnsynth.data.encoding import Encoding
from learnsynth.data.fields import Field
from learnsynth.data.rows import Rows
from learnsynth.data.schema import Schema
from learnsynth.data.tasks import Classification
from learnsynth.hardware.batch_simulation import CompiledSimulator
from learnsynth.hardware.minimize.restructure import merge_equal_nodes
from learnsynth.hardware.tools.runner import python_module, started, workspace
from learnsynth.learners.problem import Problem, netlist_of
from learnsynth.learners.registry import LEARNERS
from learnsynth.learners.vote.moves import take_steps
from learnsynth.options import Options


class Precompiler(ExitStack):
    """Starts the child if the cache is cold and a core is free, and ends it on exit."""

    def __init__(self, problem: Problem, *, is_wanted: bool) -> None:
        super().__init__()
        self._child = None
        if is_wanted and problem.jobs > 1 and is_cache_cold(take_steps):
            command = python_module(__name__, problem.encoding.dtype.name)
            folder = self.enter_context(workspace({}))
            self._child = self.enter_context(started("Numba", command, folder))

    def wait_for_vote(self) -> None:
        """Until vote's kernels are in the cache."""
        if self._child is not None and self._child.stdout is not None:
            self._child.stdout.readline()


def _exercise(dtype: np.dtype) -> None:
    """There are enough rows for vote to sample them, and to share its steps."""
    values = np.random.default_rng(0).integers(0, 4, (60_000, 4), dtype)
    rows = Rows(values, values.sum(axis=1, dtype=np.int64) // 7, np.ones(len(values)))
    width = 8 * dtype.itemsize
    encoding = Encoding(tuple(Field(f"x{n}", "number", width, n * width) for n in range(4)))
    options = Options(max_gates=20, augment=False, effort=0.1, jobs=2)
    schema = Schema(encoding, Classification(("0", "1")))
    problem = Problem(schema, rows, rows, np.arange(2), options, options.goal)
    (vote,) = deque(LEARNERS["vote"](problem), maxlen=1)
    print("vote", flush=True)
    deque(LEARNERS["muesli"](problem), maxlen=0)
    CompiledSimulator(merge_equal_nodes(netlist_of(vote.build, encoding)), encoding)(values)


if __name__ == "__main__":
    _exercise(np.dtype(sys.argv[1]))
