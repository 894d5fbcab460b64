"""What the moves know of a site: the value that it should have, and the price of each net.

A site is a node or one pin of a node. Only the rows on which it decides the output count, and on
those the label says what its value should be.
"""

from typing import NamedTuple

import numpy as np

from learnsynth.bits.jit import allocating_routine, inlined, popcount, routine
from learnsynth.bits.randomness import below, uniform
from learnsynth.learners.graft.wiring import TABLE, WHOLE, simulate_flipped

# Tests that the circuit does not read seldom help, so most moves try only so many of them.
_NEW_TESTS, _THOROUGH_SHARE = 48, 0.1


class Prices(NamedTuple):
    """In errors. `tables[mask, table]` is infinite unless the table reads just the mask's pins."""

    tables: np.ndarray  # float64 (8, 256)
    least: np.ndarray  # float64 (8,): the cheapest table of each mask.
    tests: np.ndarray  # float64 (first,), paid once for each test that is read.


class Bench(NamedTuple):
    """The rows, and room to work in. `values` has the nets, and twice the most nodes."""

    values: np.ndarray  # uint64 (rows for nets, words)
    sides: np.ndarray  # uint64 (2, words): the negative and the positive rows.
    logs: np.ndarray  # `n_log_n`
    wanted: np.ndarray  # uint64 (2, words): the rows on which the site should be 0, and 1.
    cells: np.ndarray  # uint64 (8, words): `wanted`, parted by two nets.
    shadows: np.ndarray  # As `simulate_flipped` leaves it.
    dues: np.ndarray  # float64 (nets,): what reading each net would add to the price.
    state: np.ndarray  # uint64 (1,), of the random numbers.


@routine
def find_wanted(nodes: np.ndarray, first: int, bench: Bench, node: int, pin: int) -> int:
    """Fill `bench.wanted` for a site, and give the errors that it could mend."""
    values, output = bench.values, first + len(nodes) - 1
    simulate_flipped(nodes, first, values, node, pin, bench.shadows)
    own = values[first + node if pin == WHOLE else nodes[node, pin]]
    answer, flipped = values[output], values[bench.shadows[output]]
    negatives, positives = bench.sides[0], bench.sides[1]
    low, high = bench.wanted[0], bench.wanted[1]
    errors = 0
    for word in range(len(own)):
        decides = (answer[word] ^ flipped[word]) & (negatives[word] | positives[word])
        wrong = answer[word] ^ positives[word]
        errors += popcount(decides & wrong)
        high[word] = decides & (own[word] ^ wrong)
        low[word] = decides ^ high[word]
    return errors


@allocating_routine
def price_nets(
    nodes: np.ndarray, first: int, bench: Bench, prices: Prices, node: int, pin: int, a: int, b: int
) -> float:
    """Fill `bench.dues` for the site cut off and nets a and b kept. Gives what that saves."""
    dues, nets = bench.dues, first + len(nodes)
    was_read, is_read = np.zeros(nets, np.bool_), np.zeros(nets, np.bool_)
    is_read[nets - 1] = True
    for index in range(len(nodes) - 1, -1, -1):
        if pin == WHOLE and index == node:
            is_read[first + node] = False
        is_read[a] = is_read[b] = True
        for place in range(3):
            was_read[nodes[index, place]] = True
            if is_read[first + index] and (index != node or place != pin):
                is_read[nodes[index, place]] = True
    saved = 0.0
    for net in range(first):
        dues[net] = 0 if is_read[net] else prices.tests[net]
        saved += prices.tests[net] * (int(was_read[net]) - int(is_read[net]))
    for index in range(len(nodes)):
        x, y, z = nodes[index, 0], nodes[index, 1], nodes[index, 2]
        dues[first + index] = 0
        if not is_read[first + index]:
            own = prices.tables[pin_mask(x, y, z), nodes[index, TABLE]]
            dues[first + index] = own + dues[x] + dues[y] + dues[z]
            saved += own
    return saved


@inlined
def pin_mask(a: int, b: int, c: int) -> int:
    return (a > 0) | (b > 0) << 1 | (c > 0) << 2


@allocating_routine
def nets_to_try(nodes: np.ndarray, first: int, bench: Bench, every: bool) -> np.ndarray:
    """Nets that may drive the site, from a random one on, so that ties fall at random."""
    state, nets = bench.state, first + len(nodes)
    is_read = np.zeros(nets, np.bool_)
    for index in range(len(nodes)):
        for pin in range(3):
            is_read[nodes[index, pin]] = True
    new = first if every or uniform(state) < _THOROUGH_SHARE else _NEW_TESTS
    chosen, count, start = np.empty(nets, np.int64), 0, below(state, nets)
    for step in range(nets):
        net = start + step - nets * (start + step >= nets)
        if bench.shadows[net] == net and (is_read[net] or new > 0):
            new -= not is_read[net]
            chosen[count] = net
            count += 1
    return chosen[:count]
