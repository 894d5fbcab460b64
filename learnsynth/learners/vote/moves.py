"""One step of the descent: refit, rewire, remove or add one table, and leave the others."""

from typing import Any, NamedTuple

import numpy as np

from learnsynth._utils.jit import kernel, on_stack, routine
from learnsynth.learners.vote import work_queue as chores
from learnsynth.learners.vote.network import (
    BUFFER,
    CELLS,
    INVERTER,
    PINS,
    Network,
    claim,
    connect,
    drop_if_trivial,
    find_cone,
    hold,
    rewire,
    update_levels,
)
from learnsynth.learners.vote.work_queue import SPARE_ROWS, SQUARES, TOTALS, Work, share

_SMOOTHING = 5


@routine
def score_offers(sums: np.ndarray, by_offer: np.ndarray, place: int, scores: np.ndarray) -> None:
    """Fill `scores` with the sum of |cell sums| if each offer took this pin; -1 means all pins."""
    for offer in range(len(scores)):
        scores[offer] = 0
    if place < 0:
        total = np.int16(0)
        for cell in range(len(by_offer)):
            total, line = np.int16(total + sums[cell]), by_offer[cell]
            for offer in range(len(scores)):
                scores[offer] += line[offer]
        for offer in range(len(scores)):
            scores[offer] = abs(scores[offer]) + abs(np.int16(total - scores[offer]))
        return
    for cell in range(len(by_offer)):
        if not cell >> place & 1:
            low, high = by_offer[cell], by_offer[cell | 1 << place]
            total = np.int16(sums[cell] + sums[cell | 1 << place])
            for offer in range(len(scores)):
                inside = np.int16(low[offer] + high[offer])
                scores[offer] += abs(inside) + abs(np.int16(total - inside))


@routine
def score_kept(sums: np.ndarray, kept: int) -> int:
    """The sum of |cell sums| with only the pins that the bits of `kept` mark."""
    merged = on_stack(CELLS, np.int64)
    for cell in range(CELLS):
        merged[cell & kept] += sums[cell]
    score = 0
    for cell in range(CELLS):
        score += abs(merged[cell])
    return score


@routine
def best_table(sums: np.ndarray, old: np.uint64, inertia: float) -> np.uint64:
    """Each entry is the sign of its cell's sum. A cell with little in it follows its neighbours."""
    table = np.uint64(0)
    for cell in range(CELLS):
        pull = sums[cell] + (inertia + 0.01) * (1 if old >> np.uint64(cell) & np.uint64(1) else -1)
        for place in range(PINS):
            pull += _SMOOTHING * np.sign(sums[cell ^ 1 << place])
        table |= np.uint64(pull > 0) << np.uint64(cell)
    return table


ALL_PINS = CELLS - 1
MOST_OFFERS = 1024
# The share of the doubt that more entries win by luck.
LUCK = 0.12
_BARRED = 1e30


class Terms(NamedTuple):
    """`price` and `doubt` are in units of a score."""

    arity: int
    highest: int  # The highest level that the table may read.
    price: float
    room: float  # The cost that may still be added.
    doubt: float
    is_new: bool


@routine
def best_move(
    network: Network,
    net: int,
    places: np.ndarray,
    sums: np.ndarray,
    offers: np.ndarray,
    offer_sums: np.ndarray,
    terms: Terms,
) -> tuple[int, int, int]:
    """The pins to keep, as bits, and a place with the net to read there; the place may be -1.

    `places` marks the table's cone, which it must not read.
    """
    price, luck, pins = terms.price, LUCK * terms.doubt, network.pins[net]
    charges, scores = on_stack(MOST_OFFERS, np.float32), on_stack(MOST_OFFERS, np.int16)
    for index, offer in enumerate(offers):
        if not network.holds[offer]:
            is_test = offer < network.first_slot and network.costs[offer] <= max(0.0, terms.room)
            charges[index] = price * network.costs[offer] if is_test else _BARRED
        is_late = places[offer] >= 0 or network.levels[offer] > terms.highest
        if is_late or network.tap_classes[offer] >= 0:
            charges[index] = _BARRED

    best, most = (ALL_PINS, -1, 0), score_kept(sums, ALL_PINS) + 0.5
    if not terms.is_new:
        most -= price * _cost_of_move(network, net, ALL_PINS, 0) + luck * freedom(pins, ALL_PINS, 0)
    for place in range(0 if terms.is_new else -1, terms.arity):
        kept = 0 if place < 0 else ALL_PINS ^ 1 << place
        score_offers(sums, offer_sums[: 1 << terms.arity], place, scores[: len(offers)])
        chosen, top = 0, np.float32(-_BARRED)
        for index in range(len(offers)):
            if scores[index] - charges[index] > top:
                chosen, top = index, scores[index] - charges[index]
        offer = offers[chosen]
        if terms.is_new:
            # Until it has grown, a new table gets no credit for being a wire.
            if top > most and top > 0:
                best, most = (kept, place, offer), np.float64(top)
            continue
        if charges[chosen] < _BARRED and offer != pins[max(0, place)]:
            merit = scores[chosen] - price * _cost_of_move(network, net, kept, offer)
            merit -= luck * freedom(pins, kept, 1) + terms.doubt
            if merit > most:
                best, most = (kept, max(0, place), offer), merit
        for fewer in (kept, ALL_PINS ^ kept):
            if fewer != ALL_PINS:
                merit = score_kept(sums, fewer) - price * _cost_of_move(network, net, fewer, 0)
                merit -= luck * freedom(pins, fewer, 0)
                if merit > most:
                    best, most = (fewer, -1, 0), merit
    return best


@routine
def freedom(pins: np.ndarray, kept: int, added: int) -> float:
    """The root of a table's entries. What it wins from pure noise grows with this."""
    used = added
    for place in range(PINS):
        used += pins[place] != 0 and kept >> place & 1
    return np.sqrt(1 << used)


@routine
def _cost_of_move(network: Network, net: int, kept: int, source: int) -> float:
    """The change in cost if a net kept only these pins, and also read `source`."""
    pins = network.pins[net]
    change, used = hold(network, source, 1), np.int64(source != 0)
    for place in range(PINS):
        if kept >> place & 1:
            used += pins[place] != 0
        else:
            change += hold(network, pins[place], -1)
    for place in range(PINS):
        if not kept >> place & 1:
            hold(network, pins[place], 1)
    hold(network, source, -1)
    is_gone = used < (1 if network.tap_classes[net] >= 0 else 2)
    return change - is_gone * network.costs[net]


# In place of a step's class.
IMPROVE, SPLIT_PIN = -1, -2
# The share of the caution that holds an entry of a table.
_INERTIA = 0.06


class Rules(NamedTuple):
    """`caution` is in standard deviations of a sample's noise: what a change must gain."""

    arity: int
    most_levels: int
    tap_cost: float
    pulls: float  # The size of a table's sample. Its noise is what anneals.
    caution: float
    price: float  # The loss that one unit of size is worth.
    birth_price: float
    most_cost: float
    squeeze_price: float  # The price while the cost is over `most_cost`.


@kernel
def take_steps(network: Network, work: Work, rules: Rules, steps: np.ndarray, cost: float) -> float:
    """Each step is (net, class, weight, random number). Gives the network's new cost.

    `IMPROVE` improves the net, and `SPLIT_PIN` tries a table on one of its pins. With a class, a
    new tap is tried, with a table of its own.
    """
    members = np.empty(len(network.holds), np.int32)
    places = np.full(len(network.holds), -1, np.int32)
    share(work, chores.LAY_OUT_OFFERS, 0)
    free = network.first_slot
    for index in range(len(steps)):
        net, label, chance = steps[index, 0], steps[index, 1], steps[index, 3]
        is_new, reader = label != IMPROVE, net
        if label < 0 and not network.holds[net]:
            continue
        if is_new:
            net = free = _next_free(network.holds, free)
            tap = _next_free(network.holds, free + 1)
            if tap >= len(places) or cost + 1 + (label >= 0) * rules.tap_cost > rules.most_cost:
                continue
            if label >= 0:
                reader = tap
                cost += _add_tap(network, work.batch.values, tap, steps[index], rules.tap_cost)
            place = 0 if network.tap_classes[reader] >= 0 else chance % rules.arity
            cost += _add_wire(network, work.batch.values, net, reader, place)

        cone = members[: find_cone(network, net, members, places)]
        cost += _improve(network, work, rules, cone, places, chance, cost, is_new)
        cost += drop_if_trivial(network, net)
        update_levels(network, cone)
        for member in cone:
            places[member] = -1
        if label >= 0:
            cost += drop_if_trivial(network, reader)
    return cost


@routine
def _next_free(holds: np.ndarray, slot: int) -> int:
    while slot < len(holds) and holds[slot]:
        slot += 1
    return slot


@routine
def _add_tap(
    network: Network, values: np.ndarray, tap: int, step: np.ndarray, cost: float
) -> float:
    """Born as a constant 0 it can add votes, and as a constant 1 take them away."""
    label, weight, is_one = step[1], step[2], step[3] & 1
    claim(network, tap, 0, INVERTER if is_one else BUFFER, cost)
    network.tap_classes[tap], network.tap_weights[tap] = label, weight
    network.biases[label] -= weight * is_one
    for word in range(values.shape[1]):
        values[tap, word] = -is_one
    return hold(network, tap, 1)


@routine
def _add_wire(network: Network, values: np.ndarray, wire: int, reader: int, place: int) -> float:
    source = network.pins[reader, place]
    claim(network, wire, source, BUFFER, 1.0)
    for word in range(values.shape[1]):
        values[wire, word] = values[source, word]
    return connect(network, reader, place, wire)


@routine
def _improve(
    network: Network,
    work: Work,
    rules: Rules,
    cone: np.ndarray,
    places: np.ndarray,
    chance: int,
    cost: float,
    is_new: bool,
) -> float:
    """The first of the cone. Gives the change in cost. A new table stays a wire unless it pays."""
    net, order = cone[0], work.order
    pins, table = network.pins[net], network.tables[net]
    if len(cone) >= SPARE_ROWS:
        return 0.0
    highest = rules.most_levels - _order_flip(network, cone, places, order, len(work.batch.values))
    if network.levels[pins[0]] > highest:
        return 0.0
    share(work, chores.FLIP, 0)
    spread = 0.0
    for each in work.spreads:
        spread += each
    if not spread > 0:
        return 0.0

    sums, first_pins = on_stack(TOTALS, np.int64), on_stack(PINS, np.int32)
    _copy(pins, first_pins)
    _copy(pins, order.pins[:])
    order.scale, order.noise_start = rules.pulls / spread, (chance >> 8) % len(work.rises)
    share(work, chores.DRAW, 0)
    first_score = score = _total(work.sample.totals, sums)
    price = rules.squeeze_price if cost > rules.most_cost else rules.price
    # Scores are twice the pull that a table wins.
    price = 2 * order.scale * (rules.birth_price if is_new else price)
    doubt, change = rules.caution * np.sqrt(sums[SQUARES]), 0.0
    arity = 1 if network.tap_classes[net] >= 0 else rules.arity

    earlier = on_stack(PINS, np.int32)
    for _ in range(rules.arity - (pins[0] != 0) if is_new else 1):
        share(work, chores.SUM_OFFERS, 1 << arity)
        terms = Terms(arity, highest, price, rules.most_cost - cost - change, doubt, is_new)
        kept, place, source = best_move(
            network, net, places, sums, work.offers, work.offer_sums, terms
        )
        if kept == ALL_PINS:
            break
        _copy(pins, earlier)
        for other in range(PINS):
            order.pins[other] = source if other == place else pins[other] * (kept >> other & 1)
        step = rewire(network, net, order.pins[:])
        share(work, chores.SUM_CELLS, 0)
        # An offer's values may have changed since they were laid out row by row.
        if _total(work.sample.totals, sums) - score < price * (step - (place < 0)) and kept:
            step += rewire(network, net, earlier)
            _copy(earlier, order.pins[:])
            share(work, chores.SUM_CELLS, 0)
        score, change = _total(work.sample.totals, sums), change + step

    if is_new:
        added = change + 1 + (0 if first_pins[0] else rules.tap_cost)
        if score - first_score <= price * added + LUCK * doubt * freedom(pins, ALL_PINS, 0):
            return change + rewire(network, net, first_pins)
    is_rewired = is_new
    for place in range(PINS):
        is_rewired |= pins[place] != first_pins[place]
    order.table = best_table(sums, table, 0.0 if is_rewired else _INERTIA * doubt)
    if is_rewired or order.table != table:
        network.tables[net] = order.table
        share(work, chores.TAKE_FLIPS, 0)
    return change


@routine
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for place in range(PINS):
        target[place] = source[place]


@routine
def _total(by_shard: np.ndarray, sums: np.ndarray) -> int:
    """Add up the shards' totals, and give the table's score."""
    for column in range(len(sums)):
        sums[column] = 0
    for shard in range(len(by_shard)):
        for column in range(len(sums)):
            sums[column] += by_shard[shard, column]
    return score_kept(sums, ALL_PINS)


@routine
def _order_flip(
    network: Network, cone: np.ndarray, places: np.ndarray, order: Any, rows: int
) -> int:
    """Describe the cone with its first net inverted. Gives the most tables from there to a tap."""
    spare, taps, heights = rows - SPARE_ROWS, order.taps, on_stack(SPARE_ROWS, np.int64)
    order.cone_size, order.tap_count, height = len(cone), 0, 0
    for index in range(len(cone)):
        net, label = cone[index], network.tap_classes[cone[index]]
        order.cone[index], order.flipped_tables[index] = net, network.tables[net]
        for place in range(PINS):
            source = network.pins[net, place] if index else 0
            if places[source] >= 0:
                heights[index] = max(heights[index], heights[places[source]] + 1)
                source = spare + places[source]
            order.flipped_pins[index, place] = source
        height = max(height, heights[index])
        if label >= 0:
            at = order.tap_count
            while at and taps[at - 1, 2] > label:
                for column in range(4):
                    taps[at, column] = taps[at - 1, column]
                at -= 1
            taps[at, 0], taps[at, 1] = net, spare + index
            taps[at, 2], taps[at, 3] = label, network.tap_weights[net]
            order.tap_count += 1
    order.flipped_tables[0], order.flipped_pins[0, 0] = INVERTER, cone[0]
    return height
