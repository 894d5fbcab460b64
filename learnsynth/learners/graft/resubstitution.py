"""Annealing by resubstitution: a site gets a new driver if that costs little more than it saves.

A site is a node or one pin of a node. Only the rows on which it decides the output count, and on
those the label says what its value should be.
"""

from typing import NamedTuple

import numpy as np

from learnsynth._utils.bits import BIT, entropy
from learnsynth._utils.jit import allocating_routine, inlined, kernel, popcount, routine
from learnsynth._utils.kernel_random import below, random_row, uniform
from learnsynth.learners.graft.wiring import TABLE, WHOLE, simulate, simulate_flipped, spliced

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


@routine
def grow_term(
    nets: np.ndarray,
    bench: Bench,
    prices: Prices,
    own: int,
    slack: float,
    scion: np.ndarray,
    base: int,
) -> int:
    """Put in `scion` an AND of literals that overrides the site where it errs. Gives its nodes.

    No single gate of a long AND mends an error, so tables alone would never build one. Literals
    are taken by Quinlan's FOIL gain, among those that hold on one wrong row. The scion's nets
    count from `base`.
    """
    values, state, value = bench.values, bench.state, bench.values[own]
    mended, broken = bench.cells[0], bench.cells[1]
    for word in range(len(value)):
        mended[word] = bench.wanted[0, word] & value[word] | bench.wanted[1, word] & ~value[word]
    seed_word, seed_bit = random_row(mended, state)
    was = np.int64(value[seed_word] >> seed_bit & np.uint64(1))
    for word in range(len(value)):
        same = value[word] ^ np.uint64(was - 1)
        mended[word], broken[word] = (
            same & bench.wanted[1 - was, word],
            same & bench.wanted[was, word],
        )
    gains, losses = _count_both(mended, mended, broken)[0], _count_both(broken, mended, broken)[1]
    length, best_length, price, bound = 0, 0, 0.0, slack
    while losses and length < len(scion) - 1:
        best, most, kept_gains, kept_losses = 0, 0.0, 0, 0
        purity = np.log(gains / (gains + losses))
        for net in nets:
            good, bad = _count_both(values[net], mended, broken)
            if not values[net, seed_word] >> seed_bit & np.uint64(1):
                good, bad = gains - good, losses - bad
            if good * losses > gains * bad:
                merit = good * (np.log(good / (good + bad)) - purity) - bench.dues[net]
                if merit > most and (merit := merit * (1 - 0.3 * uniform(state))) > most:
                    best, most, kept_gains, kept_losses = net, merit, good, bad
        price += prices.least[3] + bench.dues[best]
        if not best or price - kept_gains >= bound:
            break
        holds = np.int64(values[best, seed_word] >> seed_bit & np.uint64(1))
        for word in range(len(value)):
            literal = values[best, word] ^ np.uint64(holds - 1)
            mended[word] &= literal
            broken[word] &= literal
        # The first node reads false where the others read the AND so far.
        scion[length, 0], scion[length, 1] = best, base + length - 1 if length else 0
        scion[length, 2], scion[length, TABLE] = 0, 0x11 << holds + 2 * (length > 0)
        gains, losses, length = kept_gains, kept_losses, length + 1
        if price + losses - gains < bound:
            bound, best_length = price + losses - gains, length
    if not best_length:
        return 0
    last = scion[best_length]
    last[0], last[1], last[2], last[TABLE] = own, base + best_length - 1, 0, 0x22 if was else 0xEE
    return best_length + 1


@inlined
def _count_both(net: np.ndarray, left: np.ndarray, right: np.ndarray) -> tuple[int, int]:
    in_left = in_right = 0
    for word in range(len(net)):
        in_left += popcount(net[word] & left[word])
        in_right += popcount(net[word] & right[word])
    return in_left, in_right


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
