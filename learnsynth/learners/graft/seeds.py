"""Circuits to start from, for structure that no small move reveals."""

from collections.abc import Iterator

import numpy as np

from learnsynth.bits.packing import unpack
from learnsynth.learners.graft.counts import find_counts
from learnsynth.learners.graft.parities import build_parity, find_parities
from learnsynth.learners.graft.search import Found, Search
from learnsynth.learners.graft.wiring import from_netlist
from learnsynth.logic.builder import Builder

_MOST_TESTS, _MOST_ROWS = 1024, 1 << 14


def seeds(
    search: Search, offered: np.ndarray, effort: float, generator: np.random.Generator
) -> Iterator[Found]:
    """Parities and counts of the tests `offered`."""
    if not 2 <= len(offered) <= _MOST_TESTS:
        return
    negatives, positives = unpack(search.sides, 64 * search.sides.shape[1])
    rows = generator.permutation(np.flatnonzero(negatives | positives))[:_MOST_ROWS]
    bits = unpack(search.tests[offered], len(positives))[:, rows].T > 0
    labels = positives[rows] > 0
    builder = Builder(len(search.tests))
    tests = [builder.input(test) for test in offered.tolist()]

    def judged(output: int) -> Found:
        return search.judge(from_netlist(builder.finish([output])))

    for chosen in find_parities(bits, labels, effort, generator):
        parity = build_parity(builder, [tests[index] for index in chosen])
        yield from map(judged, (parity, parity ^ 1))
    for count in find_counts(bits, labels, search.logs):
        yield judged(count.build(builder, tests))
