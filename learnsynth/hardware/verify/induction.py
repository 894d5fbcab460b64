"""Proving two netlists with registers equal, by van Eijk's register correspondence.

All registers start in one class with the constant 0, which holds after a reset. A class is split
wherever equal registers can get unequal next values. If the outputs then agree, one combinational
proof is the inductive step. ABC's own `dprove` takes minutes on a few dozen accumulators.
"""

import numpy as np

from learnsynth._utils.seeds import stream
from learnsynth.hardware.tools.abc import satisfy
from learnsynth.logic.builder import Builder
from learnsynth.logic.formats import write_aiger
from learnsynth.logic.netlist import FALSE, TRUE, Netlist
from learnsynth.logic.simulation import simulate

# Of each kind of pattern, so many words of 64.
_WORDS = 32


def correspond(first: Netlist, second: Netlist) -> bool:
    """Whether the output and next-state logic are equal, and so the outputs at every step.

    Machines that are equal only by a different encoding of their state do not correspond.
    """
    builder = Builder(first.inputs)
    pairs = zip(builder.include(first), builder.include(second), strict=True)
    miter = builder.finish([builder.xor(*pair) for pair in pairs])
    generator, inputs = stream(0, "correspondence"), miter.inputs

    def random(ands: int) -> np.ndarray:
        """Packed (nets, words), in which one bit in 2**ands is set."""
        shape = ands, miter.first_node, _WORDS
        return np.bitwise_and.reduce(generator.integers(0, 2**64, shape, np.uint64))

    # Counters enable little unless nearly all of their bits are alike.
    patterns = np.hstack([random(1), random(4), ~random(4)])
    patterns[: 1 + inputs] = np.tile(random(1)[: 1 + inputs], 3)
    # For each net up to the nodes, the first of its class.
    leaders = np.append(np.arange(1 + inputs), np.zeros(len(miter.registers), np.int64))
    while True:
        while _split(miter, leaders, patterns):
            pass
        step = _inductive_step(miter, leaders)
        if step.outputs == (TRUE,):
            return False
        counterexample = satisfy(write_aiger(step))
        if counterexample is None:
            return True
        # Patterns near it split the other registers of a word too, and a delay line behind them.
        flips = random(5)
        flips[:, 0] = 0
        near = -np.append(0, counterexample)[leaders, None].astype(np.uint64) ^ flips
        patterns = np.hstack([patterns[:, : 3 * _WORDS], near])
        if not _split(miter, leaders, patterns):
            return False


def _split(miter: Netlist, leaders: np.ndarray, patterns: np.ndarray) -> bool:
    """Refine `leaders` by one step from `patterns` (nets, words). Gives whether any changed."""
    if not miter.registers:
        return False
    patterns[0] = 0
    nexts = simulate(miter.logic, patterns[leaders[miter.logic.used_inputs + 1]].T, miter.registers)
    before, found = leaders.copy(), {(0, patterns[0].tobytes()): 0}
    for net, values in zip(miter.register_nets, nexts, strict=True):
        leaders[net] = found.setdefault((before[net], values.tobytes()), net)
    return bool((leaders != before).any())


def _inductive_step(miter: Netlist, leaders: np.ndarray) -> Netlist:
    """Its output is 1 where the classes hold, and an output differs or a class does not last."""
    builder, count = Builder(miter.logic.inputs), len(miter.outputs)
    ends = builder.include(miter.logic, (2 * leaders[1:]).tolist())
    nexts = {0: FALSE} | dict(zip(miter.register_nets, ends[count:], strict=True))
    broken = [builder.xor(nexts[net], nexts[leaders[net]]) for net in miter.register_nets]
    return builder.finish([builder.any([*ends[:count], *broken])])
