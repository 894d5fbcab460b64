"""The move that drives a site from one new table."""

import numpy as np

from learnsynth.bits.counting import BIT, entropy
from learnsynth.bits.jit import allocating_routine, inlined, popcount, routine
from learnsynth.bits.randomness import below, uniform
from learnsynth.learners.graft.sites import Bench, Prices, nets_to_try, pin_mask, price_nets
from learnsynth.learners.graft.wiring import TABLE, WHOLE

# So small a circuit has yet to find the tests that matter.
_FEW_NODES = 4


@allocating_routine
def find_table(
    nodes: np.ndarray,
    bench: Bench,
    prices: Prices,
    node: int,
    pin: int,
    bound: float,
    scion: np.ndarray,
) -> int:
    """Put in `scion` a table that costs less than `bound`, and give 1; or give 0.

    It starts from nets near the site. Every net is tried beside them, and while a pin is free, one
    of the most telling joins them for another try.
    """
    first, state = len(prices.tests), bench.state
    net = first + node if pin == WHOLE else nodes[node, pin]
    a, b, shunned = _starting_nets(nodes, first, net, state)
    found, nets = 0, nets_to_try(nodes, first, bench, len(nodes) < _FEW_NODES)
    while True:
        saved = price_nets(nodes, first, bench, prices, node, pin, a, b)
        cost, partner, table, telling = _try_nets(
            nets, bench, prices, a, b, net, shunned, bound + saved
        )
        if partner >= 0:
            bound, found = cost - saved, 1
            scion[0, 0], scion[0, 1], scion[0, 2], scion[0, TABLE] = a, b, partner, table
        if b or not telling:
            return found
        a, b = (a, telling) if a else (telling, 0)


@routine
def _starting_nets(
    nodes: np.ndarray, first: int, net: int, state: np.ndarray
) -> tuple[int, int, int]:
    """Up to two nets to keep, and one that is not to join them, as nothing would change."""
    kind = uniform(state)
    if net < first:
        return net * (kind < 0.7), 0, 0
    if kind < 0.2:
        return net, 0, 0
    if kind < 0.3:
        return 0, 0, 0
    turn = below(state, 3)
    own = nodes[net - first]
    a, b, dropped = own[turn], own[(turn + 1) % 3], own[(turn + 2) % 3]
    if kind < 0.45:
        b = 0
    elif kind < 0.7:
        # Reach through a node, which may then go.
        if b >= first:
            inner = nodes[b - first]
            b = inner[below(state, 3)]
            if kind < 0.53:
                a = inner[below(state, 3)]
        dropped = 0
    return max(a, b), min(a, b) * (a != b), dropped


@allocating_routine
def _try_nets(
    nets: np.ndarray,
    bench: Bench,
    prices: Prices,
    a: int,
    b: int,
    own: int,
    shunned: int,
    bound: float,
) -> tuple[float, int, int, int]:
    """The cost, the third net and the table of the best below `bound`, and a telling net.

    The third net is 0 for none, and -1 if nothing is below the bound.
    """
    values, cells, state = bench.values, bench.cells, bench.state
    totals, ones = np.zeros(8, np.int64), np.zeros(8, np.int64)
    for cell in range(8):
        flip_a, flip_b = np.uint64((cell >> 1 & 1) - 1), np.uint64((cell >> 2) - 1)
        rows, part, of_a, of_b = bench.wanted[cell & 1], cells[cell], values[a], values[b]
        total = 0
        for word in range(len(part)):
            part[word] = rows[word] & (of_a[word] ^ flip_a) & (of_b[word] ^ flip_b)
            total += popcount(part[word])
        totals[cell] = total
    before = 0
    for cell in range(0, 8, 2):
        before += entropy(bench.logs, totals[cell], totals[cell + 1])
    sums = np.empty(256, np.int64)
    best, best_table, telling, most_told = -1, 0, 0, 0.0
    for net in nets:
        if net and (net in (a, b, shunned) or (net == own and not a)):
            continue
        _count_cells(values[net], cells, ones, b > 0)
        errors = 0
        for cell in range(0, 8, 2):
            errors += min(ones[cell], ones[cell + 1])
            errors += min(totals[cell] - ones[cell], totals[cell + 1] - ones[cell + 1])
        mask = pin_mask(a, b, net)
        if errors + prices.least[mask] + bench.dues[net] < bound and (net or a != own or b):
            cost, table = _best_table(totals, ones, prices.tables[mask], sums)
            if cost + bench.dues[net] < bound:
                bound, best, best_table = cost + bench.dues[net], net, table
        if not b:
            told = before
            for cell in range(0, 4, 2):
                told -= entropy(bench.logs, ones[cell], ones[cell + 1])
                low, high = totals[cell] - ones[cell], totals[cell + 1] - ones[cell + 1]
                told -= entropy(bench.logs, low, high)
            if told > most_told:
                noisy = told * (1 - 0.7 * uniform(state)) - bench.dues[net] * BIT
                if noisy > most_told:
                    telling, most_told = net, noisy
    return bound, best, best_table, telling


@inlined
def _count_cells(net: np.ndarray, cells: np.ndarray, ones: np.ndarray, are_eight: bool) -> None:
    for start in range(0, 8 if are_eight else 4, 4):
        of_0, of_1, of_2, of_3 = cells[start], cells[start + 1], cells[start + 2], cells[start + 3]
        in_0 = in_1 = in_2 = in_3 = 0
        for word in range(len(net)):
            in_0 += popcount(net[word] & of_0[word])
            in_1 += popcount(net[word] & of_1[word])
            in_2 += popcount(net[word] & of_2[word])
            in_3 += popcount(net[word] & of_3[word])
        ones[start], ones[start + 1], ones[start + 2], ones[start + 3] = in_0, in_1, in_2, in_3


@routine
def _best_table(
    totals: np.ndarray, ones: np.ndarray, prices: np.ndarray, errors: np.ndarray
) -> tuple[float, int]:
    """The least of errors plus price, and its table. `errors` is room for each table's."""
    errors[0] = totals[1] + totals[3] + totals[5] + totals[7]
    for row in range(8):
        cell = 2 * (row & 3)
        change = ones[cell] - ones[cell + 1]
        if row < 4:
            change = totals[cell] - totals[cell + 1] - change
        for table in range(1 << row):
            errors[table + (1 << row)] = errors[table] + change
    least, best = np.inf, 0
    for table in range(256):
        if errors[table] + prices[table] < least:
            least, best = errors[table] + prices[table], table
    return least, best
