"""The search itself: moves at random sites, each taken if it costs little more than it saves."""

import numpy as np

from learnsynth.bits.jit import kernel, routine
from learnsynth.bits.randomness import below, uniform
from learnsynth.learners.graft.sites import Bench, Prices, find_wanted, nets_to_try, price_nets
from learnsynth.learners.graft.tables import find_table
from learnsynth.learners.graft.terms import grow_term
from learnsynth.learners.graft.wiring import WHOLE, simulate, spliced

_LONGEST_SCION = 12
_TERM_SHARE, _OUTPUT_SHARE = 0.15, 0.05


@kernel
def anneal(nodes: np.ndarray, bench: Bench, prices: Prices, moves: int, heat: float) -> np.ndarray:
    """The circuit after so many moves. One that costs `heat` more is taken 1 time in e."""
    first, state = len(prices.tests), bench.state
    room = (len(bench.values) - first) // 2
    scion = np.zeros((_LONGEST_SCION, 4), np.int64)
    simulate(nodes, first, bench.values)
    for _ in range(moves):
        node, pin = _choose_site(nodes, state)
        net = first + node if pin == WHOLE else nodes[node, pin]
        errors = find_wanted(nodes, first, bench, node, pin)
        slack = -heat * np.log(1 - uniform(state))
        if not net:
            slack += prices.least[0]  # A constant output has not even a wire to give up.
        if errors and uniform(state) < _TERM_SHARE:
            price_nets(nodes, first, bench, prices, node, pin, net, net)
            nets = nets_to_try(nodes, first, bench, node == len(nodes) - 1)
            length = grow_term(nets, bench, prices, net, slack, scion, first + len(nodes))
        else:
            length = find_table(nodes, bench, prices, node, pin, errors + slack, scion)
        if length:
            changed = spliced(nodes, first, node, pin, bench.shadows, scion[:length])
            if len(changed) <= room:
                nodes = changed
                simulate(nodes, first, bench.values)
    return nodes


@routine
def _choose_site(nodes: np.ndarray, state: np.ndarray) -> tuple[int, int]:
    node, pin = below(state, len(nodes)), below(state, 5)
    if node == len(nodes) - 1 or uniform(state) < _OUTPUT_SHARE:
        return len(nodes) - 1, 0
    return node, pin if pin < 3 and nodes[node, pin] else WHOLE
