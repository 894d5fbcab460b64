"""Simulated annealing by resubstitution: a site is driven anew from other nets, its divisors.

A site is a node or one pin of a node. Its care set is the rows on which it decides the output. On
those, the label says what its value should be. Costs are in training errors.
"""

from typing import NamedTuple

import numpy as np

from learnsynth._utils.bits import BIT, entropy
from learnsynth._utils.jit import allocating_routine, inlined, kernel, popcount, routine
from learnsynth._utils.kernel_random import below, random_row, uniform
from learnsynth.learners.graft.network import TABLE, WHOLE, simulate, simulate_flipped, substitute
from learnsynth.learners.graft.tuning import TUNING
from learnsynth.learners.tree import split_entropy


class Costs(NamedTuple):
    """`tables[mask, table]` is infinite unless the table reads just the mask's pins."""

    tables: np.ndarray  # float64 (8, 256)
    least: np.ndarray  # float64 (8,): the cheapest table of each mask.
    features: np.ndarray  # float64 (first,), paid once for each feature that is read.


class Workspace(NamedTuple):
    """The rows, and room to work in. `values` has the nets, and twice the most nodes."""

    values: np.ndarray  # uint64 (rows for nets, words)
    sides: np.ndarray  # uint64 (2, words): the negative and the positive rows.
    logs: np.ndarray  # `n_log_n`
    care: np.ndarray  # uint64 (2, words): the rows on which the site should be 0, and 1.
    cells: np.ndarray  # uint64 (8, words): `care`, split by two nets.
    flipped: np.ndarray  # As `simulate_flipped` leaves it.
    added: np.ndarray  # float64 (nets,): what reading each net would add to the cost.
    replacement: np.ndarray  # int64 (nodes, 4): the logic that is to drive the site.
    state: np.ndarray  # uint64 (1,), of the random numbers.


@kernel
def anneal(
    nodes: np.ndarray, work: Workspace, costs: Costs, moves: int, temperature: float
) -> np.ndarray:
    """The circuit after so many moves. One that costs `temperature` more is taken 1 time in e."""
    first, state = len(costs.features), work.state
    room = (len(work.values) - first) // 2
    simulate(nodes, first, work.values)
    for _ in range(moves):
        node, pin = _choose_site(nodes, state)
        net = first + node if pin == WHOLE else nodes[node, pin]
        errors = find_care_set(nodes, first, work, node, pin)
        slack = -temperature * np.log(1 - uniform(state))
        if not net:
            slack += costs.least[0]  # A constant output has not even a wire to give up.
        if errors and uniform(state) < TUNING.cube_share:
            _cost_divisors(nodes, work, costs, node, pin, net, net)
            nets = _collect_divisors(nodes, first, work, node == len(nodes) - 1)
            length = _resubstitute_cube(nets, work, costs, net, slack, first + len(nodes))
        else:
            length = _resubstitute_table(nodes, work, costs, node, pin, errors + slack)
        if length:
            changed = substitute(nodes, first, node, pin, work.flipped, work.replacement[:length])
            if len(changed) <= room:
                nodes = changed
                simulate(nodes, first, work.values)
    return nodes


@routine
def _choose_site(nodes: np.ndarray, state: np.ndarray) -> tuple[int, int]:
    node, pin = below(state, len(nodes)), below(state, 5)
    if node == len(nodes) - 1 or uniform(state) < TUNING.output_share:
        return len(nodes) - 1, 0
    return node, pin if pin < 3 and nodes[node, pin] else WHOLE


@routine
def find_care_set(nodes: np.ndarray, first: int, work: Workspace, node: int, pin: int) -> int:
    """Fill `work.care` for a site, and give the errors within its care set."""
    values, output = work.values, first + len(nodes) - 1
    simulate_flipped(nodes, first, values, node, pin, work.flipped)
    own = values[first + node if pin == WHOLE else nodes[node, pin]]
    answer, other = values[output], values[work.flipped[output]]
    negatives, positives = work.sides[0], work.sides[1]
    low, high = work.care[0], work.care[1]
    errors = 0
    for word in range(len(own)):
        cares = (answer[word] ^ other[word]) & (negatives[word] | positives[word])
        wrong = answer[word] ^ positives[word]
        errors += popcount(cares & wrong)
        high[word] = cares & (own[word] ^ wrong)
        low[word] = cares ^ high[word]
    return errors


@allocating_routine
def _cost_divisors(
    nodes: np.ndarray, work: Workspace, costs: Costs, node: int, pin: int, a: int, b: int
) -> float:
    """Fill `work.added`, and give the cost of the site's fanout-free cone if nets a and b stay."""
    first = len(costs.features)
    added, nets = work.added, first + len(nodes)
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
        added[net] = 0 if is_read[net] else costs.features[net]
        saved += costs.features[net] * (int(was_read[net]) - int(is_read[net]))
    for index in range(len(nodes)):
        x, y, z = nodes[index, 0], nodes[index, 1], nodes[index, 2]
        added[first + index] = 0
        if not is_read[first + index]:
            own = costs.tables[_pin_mask(x, y, z), nodes[index, TABLE]]
            added[first + index] = own + added[x] + added[y] + added[z]
            saved += own
    return saved


@inlined
def _pin_mask(a: int, b: int, c: int) -> int:
    return (a > 0) | (b > 0) << 1 | (c > 0) << 2


@allocating_routine
def _collect_divisors(nodes: np.ndarray, first: int, work: Workspace, every: bool) -> np.ndarray:
    """Nets that may drive the site, from a random one on, so that ties fall at random."""
    state, nets = work.state, first + len(nodes)
    is_read = np.zeros(nets, np.bool_)
    for index in range(len(nodes)):
        for pin in range(3):
            is_read[nodes[index, pin]] = True
    new = first if every or uniform(state) < TUNING.all_divisors_share else TUNING.new_divisors
    chosen, count, start = np.empty(nets, np.int64), 0, below(state, nets)
    for step in range(nets):
        net = start + step - nets * (start + step >= nets)
        if work.flipped[net] == net and (is_read[net] or new > 0):
            new -= not is_read[net]
            chosen[count] = net
            count += 1
    return chosen[:count]


@allocating_routine
def _resubstitute_table(
    nodes: np.ndarray, work: Workspace, costs: Costs, node: int, pin: int, bound: float
) -> int:
    """Put in `work.replacement` a table that costs less than `bound`, and give 1; or give 0.

    It starts from nets near the site. Every net is tried beside them, and while a pin is free, one
    of the most informative joins them for another try.
    """
    first, state, lut = len(costs.features), work.state, work.replacement[0]
    net = first + node if pin == WHOLE else nodes[node, pin]
    a, b, excluded = _kept_divisors(nodes, first, net, state)
    found, nets = 0, _collect_divisors(nodes, first, work, len(nodes) < TUNING.all_divisors_below)
    while True:
        saved = _cost_divisors(nodes, work, costs, node, pin, a, b)
        near = a, b, net, excluded
        cost, partner, table, informative = _try_divisors(nets, work, costs, near, bound + saved)
        if partner >= 0:
            bound, found = cost - saved, 1
            lut[0], lut[1], lut[2], lut[TABLE] = a, b, partner, table
        if b or not informative:
            return found
        a, b = (a, informative) if a else (informative, 0)


@routine
def _kept_divisors(
    nodes: np.ndarray, first: int, net: int, state: np.ndarray
) -> tuple[int, int, int]:
    """Up to two nets to keep, and one that is not to join them, as nothing would change."""
    kind = uniform(state)
    itself, nothing, one_fanin, two_behind, one_behind = TUNING.kept_shares
    if net < first:
        return net * (kind < TUNING.keep_feature_share), 0, 0
    if kind < nothing:
        return net * (kind < itself), 0, 0
    turn, own = below(state, 3), nodes[net - first]
    a, b, dropped = own[turn], own[(turn + 1) % 3], own[(turn + 2) % 3]
    if kind < one_fanin:
        b = 0
    elif kind < one_behind:
        # Reach through a node, which may then go.
        if b >= first:
            inner = nodes[b - first]
            b = inner[below(state, 3)]
            if kind < two_behind:
                a = inner[below(state, 3)]
        dropped = 0
    return max(a, b), min(a, b) * (a != b), dropped


@allocating_routine
def _try_divisors(
    nets: np.ndarray, work: Workspace, costs: Costs, near: tuple[int, ...], bound: float
) -> tuple[float, int, int, int]:
    """The cost, the third net and the table of the best below `bound`, and an informative net.

    `near` has the two nets to keep, the site's own, and one to leave out. The third net is 0 for
    none, and -1 if nothing is below the bound.
    """
    a, b, own, excluded = near
    values, cells, state = work.values, work.cells, work.state
    totals, ones = np.zeros(8, np.int64), np.zeros(8, np.int64)
    for cell in range(8):
        flip_a, flip_b = np.uint64((cell >> 1 & 1) - 1), np.uint64((cell >> 2) - 1)
        rows, part, of_a, of_b = work.care[cell & 1], cells[cell], values[a], values[b]
        total = 0
        for word in range(len(part)):
            part[word] = rows[word] & (of_a[word] ^ flip_a) & (of_b[word] ^ flip_b)
            total += popcount(part[word])
        totals[cell] = total
    before = 0
    for cell in range(0, 8, 2):
        before += entropy(work.logs, totals[cell], totals[cell + 1])
    sums = np.empty(256, np.int64)
    best, best_table, informative, best_gain = -1, 0, 0, 0.0
    for net in nets:
        if net and (net in (a, b, excluded) or (net == own and not a)):
            continue
        _count_cells(values[net], cells, ones, b > 0)
        errors = 0
        for cell in range(0, 8, 2):
            errors += min(ones[cell], ones[cell + 1])
            errors += min(totals[cell] - ones[cell], totals[cell + 1] - ones[cell + 1])
        mask = _pin_mask(a, b, net)
        if errors + costs.least[mask] + work.added[net] < bound and (net or a != own or b):
            cost, table = _best_table(totals, ones, costs.tables[mask], sums)
            if cost + work.added[net] < bound:
                bound, best, best_table = cost + work.added[net], net, table
        if not b:
            gain = before
            for cell in range(0, 4, 2):
                whole = totals[cell], totals[cell + 1]
                gain -= split_entropy(work.logs, *whole, ones[cell], ones[cell + 1])
            if gain > best_gain:
                noisy = gain * (1 - TUNING.table_noise * uniform(state)) - work.added[net] * BIT
                if noisy > best_gain:
                    informative, best_gain = net, noisy
    return bound, best, best_table, informative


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
    totals: np.ndarray, ones: np.ndarray, costs: np.ndarray, errors: np.ndarray
) -> tuple[float, int]:
    """The least of errors plus cost, and its table. `errors` is room for each table's."""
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
        if errors[table] + costs[table] < least:
            least, best = errors[table] + costs[table], table
    return least, best


@routine
def _resubstitute_cube(
    nets: np.ndarray, work: Workspace, costs: Costs, own: int, slack: float, base: int
) -> int:
    """Put in `work.replacement` a cube that overrides the site where it errs. Gives its length.

    No single gate of a long AND fixes an error, so tables alone would never build one. Literals
    are taken by Quinlan's FOIL gain, among those that hold on one wrong row. The new nets count
    from `base`.
    """
    values, state, value, cube = work.values, work.state, work.values[own], work.replacement
    fixed, broken = work.cells[0], work.cells[1]
    for word in range(len(value)):
        fixed[word] = work.care[0, word] & value[word] | work.care[1, word] & ~value[word]
    seed_word, seed_bit = random_row(fixed, state)
    was = np.int64(value[seed_word] >> seed_bit & np.uint64(1))
    for word in range(len(value)):
        same = value[word] ^ np.uint64(was - 1)
        fixed[word] = same & work.care[1 - was, word]
        broken[word] = same & work.care[was, word]
    gains, losses = _count_both(fixed, fixed, broken)[0], _count_both(broken, fixed, broken)[1]
    length, best_length, cost, bound = 0, 0, 0.0, slack
    while losses and length < len(cube) - 1:
        best, most, kept_gains, kept_losses = 0, 0.0, 0, 0
        purity = np.log(gains / (gains + losses))
        for net in nets:
            good, bad = _count_both(values[net], fixed, broken)
            if not values[net, seed_word] >> seed_bit & np.uint64(1):
                good, bad = gains - good, losses - bad
            if good * losses > gains * bad:
                gain = good * (np.log(good / (good + bad)) - purity) - work.added[net]
                if gain > most:
                    gain *= 1 - TUNING.cube_noise * uniform(state)
                if gain > most:
                    best, most, kept_gains, kept_losses = net, gain, good, bad
        cost += costs.least[3] + work.added[best]
        if not best or cost - kept_gains >= bound:
            break
        holds = np.int64(values[best, seed_word] >> seed_bit & np.uint64(1))
        for word in range(len(value)):
            literal = values[best, word] ^ np.uint64(holds - 1)
            fixed[word] &= literal
            broken[word] &= literal
        # The first node reads false where the others read the AND so far.
        cube[length, 0], cube[length, 1] = best, base + length - 1 if length else 0
        cube[length, 2], cube[length, TABLE] = 0, 0x11 << holds + 2 * (length > 0)
        gains, losses, length = kept_gains, kept_losses, length + 1
        if cost + losses - gains < bound:
            bound, best_length = cost + losses - gains, length
    if not best_length:
        return 0
    last = cube[best_length]
    last[0], last[1], last[2], last[TABLE] = own, base + best_length - 1, 0, 0x22 if was else 0xEE
    return best_length + 1


@inlined
def _count_both(net: np.ndarray, left: np.ndarray, right: np.ndarray) -> tuple[int, int]:
    in_left = in_right = 0
    for word in range(len(net)):
        in_left += popcount(net[word] & left[word])
        in_right += popcount(net[word] & right[word])
    return in_left, in_right
