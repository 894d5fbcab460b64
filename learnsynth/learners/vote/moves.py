"""One step of the descent: refit, rewire, remove or add one table, and leave the others."""

from typing import NamedTuple

import numpy as np

from learnsynth.bits.jit import kernel
from learnsynth.bits.lookup import apply_table
from learnsynth.learners.vote.cells import (
    CELLS,
    Sample,
    best_table,
    draw,
    score_kept,
    score_offers,
    spread_of,
    sum_cells,
    sum_offers,
)
from learnsynth.learners.vote.loss import Batch, cost_of_flips, take_flips
from learnsynth.learners.vote.network import (
    BUFFER,
    INVERTER,
    PINS,
    Network,
    bypass,
    claim,
    connect,
    find_cone,
    hold,
    update_levels,
)

# The rows after the nets in `Batch.values`: one for a trial, and the flipped values of a cone.
SPARE_ROWS = 512
_ALL_PINS = CELLS - 1
_BARRED = 1e30
# Shares of the caution: what holds an entry of a table, and what more entries win by luck.
_INERTIA, _LUCK = 0.06, 0.12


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


class Offers(NamedTuple):
    """The nets that a pin may move to, with their values row by row."""

    nets: np.ndarray  # int64 (offers,)
    values: np.ndarray  # uint32 (rows, offers / 32)


class Scratch(NamedTuple):
    sample: Sample
    rises: np.ndarray  # float32 (rows,)
    noise: np.ndarray  # float32 (2 * rows,), uniform in [0, 1)
    cone: np.ndarray  # int32 (nets,)
    places: np.ndarray  # int32 (nets,), -1 between steps
    by_offer: np.ndarray  # int16 (64, offers)


@kernel
def take_steps(
    network: Network,
    batch: Batch,
    offers: Offers,
    scratch: Scratch,
    rules: Rules,
    steps: np.ndarray,
    cost: float,
) -> float:
    """Each step is (net, class, weight, random number). Gives the network's new cost.

    With class -1 the net is improved; with class -2 a table is tried on one of its pins; else a
    new tap is tried, with a table of its own.
    """
    free = network.first_slot
    for index in range(len(steps)):
        net, label, weight, chance = (
            steps[index, 0],
            steps[index, 1],
            steps[index, 2],
            steps[index, 3],
        )
        if label < 0 and not network.holds[net]:
            continue
        if label == -1:
            cost += _improve(network, batch, offers, scratch, rules, net, chance, cost, False)
            continue
        free = _next_free(network, free)
        tap = _next_free(network, free + 1)
        if tap >= len(network.holds) or cost + 1 + (label >= 0) * rules.tap_cost > rules.most_cost:
            continue
        is_tap = label >= 0
        if is_tap:
            # Born as a constant 0 it can add votes, and as a constant 1 take them away.
            net, place = tap, 0
            claim(network, tap, 0, INVERTER if chance & 1 else BUFFER, rules.tap_cost)
            network.tap_classes[tap], network.tap_weights[tap] = label, weight
            network.biases[label] -= weight * (chance & 1)
            apply_table(network.tables[tap], network.pins[tap], batch.values, tap)
            cost += hold(network, tap, 1)
        else:
            place = 0 if network.tap_classes[net] >= 0 else chance % rules.arity
        claim(network, free, network.pins[net, place], BUFFER, 1.0)
        apply_table(network.tables[free], network.pins[free], batch.values, free)
        cost += connect(network, net, place, free)
        cost += _improve(network, batch, offers, scratch, rules, free, chance, cost, True)
        if is_tap and not network.pins[tap, 0]:
            cost += _remove(network, tap, 0, bool(network.tables[tap] & np.uint64(1)))
    return cost


@kernel
def _next_free(network: Network, slot: int) -> int:
    while slot < len(network.holds) and network.holds[slot]:
        slot += 1
    return slot


@kernel
def _remove(network: Network, net: int, source: int, inverted: bool) -> float:
    """Put a net that is a constant, a wire or an inverter out of the network."""
    if network.tap_classes[net] < 0:
        return bypass(network, net, source, inverted)
    network.biases[network.tap_classes[net]] += network.tap_weights[net] * inverted
    return hold(network, net, -1)


@kernel
def _improve(
    network: Network,
    batch: Batch,
    offers: Offers,
    scratch: Scratch,
    rules: Rules,
    net: int,
    chance: int,
    cost: float,
    is_new: bool,
) -> float:
    """Gives the change in cost. A new table is a wire, and is removed unless it pays."""
    cone = scratch.cone[: find_cone(network, net, scratch.cone, scratch.places)]
    pins, values, trial = network.pins[net], batch.values, len(network.holds)
    is_tap = network.tap_classes[net] >= 0
    highest = rules.most_levels - _height(network, cone, scratch.places)
    change, is_changed = 0.0, False
    spread = 0.0
    if len(cone) < SPARE_ROWS and network.levels[pins[0]] <= highest:
        spread = _flip(network, batch, scratch, cone)
    if spread > 0:
        scale, rows = rules.pulls / spread, len(scratch.rises)
        noise = scratch.noise[(chance >> 8) % rows :]
        count = draw(scratch.sample, scratch.rises, scale, noise, values[net])
        # Scores are twice the pull that a table wins.
        price = rules.squeeze_price if cost > rules.most_cost else rules.price
        price = 2 * scale * (rules.birth_price if is_new else price)
        sums, old_pins, old_table = np.zeros(CELLS, np.int64), pins.copy(), network.tables[net]
        sum_cells(scratch.sample, count, values, pins, sums)
        before = score_kept(sums, _ALL_PINS)
        doubt = rules.caution * spread_of(scratch.sample, count)
        for _ in range(rules.arity - (pins[0] != 0) if is_new else 1):
            room = rules.most_cost - cost - change
            kept, place, source = _best_move(
                network,
                offers,
                scratch,
                rules,
                net,
                count,
                sums,
                highest,
                price,
                room,
                is_new,
                doubt,
            )
            if kept == _ALL_PINS:
                break
            wanted = np.zeros(PINS, np.int32)
            for other in range(PINS):
                wanted[other] = source if other == place else pins[other] * (kept >> other & 1)
            earlier, earlier_score = pins.copy(), score_kept(sums, _ALL_PINS)
            step = _rewire(network, net, wanted)
            sum_cells(scratch.sample, count, values, pins, sums)
            # An offer's values may have changed since they were laid out row by row.
            if kept and score_kept(sums, _ALL_PINS) - earlier_score < price * (step - (place < 0)):
                step += _rewire(network, net, earlier)
                sum_cells(scratch.sample, count, values, pins, sums)
            change += step
        is_changed = True
        is_rewired = is_new
        for place in range(PINS):
            is_rewired |= pins[place] != old_pins[place]
        network.tables[net] = best_table(sums, old_table, 0.0 if is_rewired else _INERTIA * doubt)
        if is_new:
            added = change + 1 + (0 if old_pins[0] else rules.tap_cost)
            luck = _LUCK * doubt * _freedom(pins, _ALL_PINS, 0)
            if score_kept(sums, _ALL_PINS) - before <= price * added + luck:
                change += _rewire(network, net, old_pins)
                network.tables[net], is_changed = old_table, False
    if is_changed:
        apply_table(network.tables[net], pins, values, trial)
        rows_changed = values[trial]
        for word in range(len(rows_changed)):
            rows_changed[word] ^= values[net, word]
        for index in range(len(cone)):
            take_flips(network, batch, cone[index], trial + 1 + index, rows_changed)
    used, last = 0, 0
    for place in range(PINS):
        if pins[place]:
            used, last = used + 1, place
    if used < (1 if is_tap else 2):
        low = bool(network.tables[net] & np.uint64(1))
        high = bool(network.tables[net] >> np.uint64(1 << last) & np.uint64(1))
        change += _remove(network, net, pins[last] if low != high else 0, low)
    update_levels(network, cone)
    for member in cone:
        scratch.places[member] = -1
    return change


@kernel
def _height(network: Network, cone: np.ndarray, places: np.ndarray) -> int:
    """The most tables on a path from the cone's first net to a tap."""
    heights = np.zeros(len(cone), np.int64)
    highest = 0
    for index in range(len(cone)):
        for source in network.pins[cone[index]]:
            if places[source] >= 0:
                heights[index] = max(heights[index], heights[places[source]] + 1)
        highest = max(highest, heights[index])
    return highest


@kernel
def _flip(network: Network, batch: Batch, scratch: Scratch, cone: np.ndarray) -> float:
    """Simulate the cone, in the spare rows, with its first net inverted; then `cost_of_flips`."""
    first, labels = len(network.holds) + 1, network.tap_classes
    operands = np.zeros(PINS, np.int32)
    operands[0] = cone[0]
    taps, flipped = np.zeros(len(cone), np.int64), np.zeros(len(cone), np.int64)
    count = 0
    for index in range(len(cone)):
        net = cone[index]
        for place in range(PINS if index else 0):
            source = network.pins[net, place]
            operands[place] = (
                source if scratch.places[source] < 0 else first + scratch.places[source]
            )
        table = network.tables[net] if index else np.uint64(INVERTER)
        apply_table(table, operands, batch.values, first + index)
        if labels[net] >= 0:
            at = count
            while at and labels[taps[at - 1]] > labels[net]:
                taps[at], flipped[at] = taps[at - 1], flipped[at - 1]
                at -= 1
            taps[at], flipped[at] = net, first + index
            count += 1
    return cost_of_flips(network, batch, taps[:count], flipped[:count], scratch.rises)


@kernel
def _rewire(network: Network, net: int, wanted: np.ndarray) -> float:
    change = 0.0
    for place in range(PINS):
        change += hold(network, wanted[place], 1)
    for place in range(PINS):
        if wanted[place] != network.pins[net, place]:
            change += connect(network, net, place, wanted[place])
    for place in range(PINS):
        change += hold(network, wanted[place], -1)
    return change


@kernel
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


@kernel
def _freedom(pins: np.ndarray, kept: int, added: int) -> float:
    """The root of a table's entries. What it wins from pure noise grows with this."""
    used = added
    for place in range(PINS):
        used += pins[place] != 0 and kept >> place & 1
    return np.sqrt(1 << used)


@kernel
def _best_move(
    network: Network,
    offers: Offers,
    scratch: Scratch,
    rules: Rules,
    net: int,
    count: int,
    sums: np.ndarray,
    highest: int,
    price: float,
    room: float,
    is_new: bool,
    doubt: float,
) -> tuple[int, int, int]:
    """The pins to keep, as bits, and a place with the net to read there; the place may be -1."""
    arity = 1 if network.tap_classes[net] >= 0 else rules.arity
    by_offer = scratch.by_offer[: 1 << arity]
    sum_offers(scratch.sample, count, offers.values, by_offer)
    charges = np.zeros(len(offers.nets), np.float32)
    for index in range(len(charges)):
        offer = offers.nets[index]
        if not network.holds[offer]:
            is_test = offer < network.first_slot and network.costs[offer] <= max(0.0, room)
            charges[index] = price * network.costs[offer] if is_test else _BARRED
        if scratch.places[offer] >= 0 or network.levels[offer] > highest:
            charges[index] = _BARRED
        if network.tap_classes[offer] >= 0:
            charges[index] = _BARRED
    scores = np.zeros(len(charges), np.int16)
    best, most = (_ALL_PINS, -1, 0), score_kept(sums, _ALL_PINS) + 0.5
    pins, luck = network.pins[net], _LUCK * doubt
    most -= (
        0.0
        if is_new
        else price * _cost_of_move(network, net, _ALL_PINS, 0) + luck * _freedom(pins, _ALL_PINS, 0)
    )
    for place in range(0 if is_new else -1, arity):
        kept = 0 if place < 0 else _ALL_PINS ^ 1 << place
        score_offers(sums, by_offer, place, scores)
        chosen, top = 0, np.float32(-_BARRED)
        for index in range(len(scores)):
            if scores[index] - charges[index] > top:
                chosen, top = index, scores[index] - charges[index]
        offer = offers.nets[chosen]
        if is_new:
            # Until it has grown, a new table gets no credit for being a wire.
            if top > most and top > 0:
                best, most = (kept, place, offer), np.float64(top)
            continue
        if charges[chosen] < _BARRED and offer != network.pins[net, max(0, place)]:
            merit = scores[chosen] - price * _cost_of_move(network, net, kept, offer)
            merit -= luck * _freedom(pins, kept, 1) + doubt
            if merit > most:
                best, most = (kept, max(0, place), offer), merit
        for fewer in (kept, _ALL_PINS ^ kept):
            if fewer != _ALL_PINS:
                merit = score_kept(sums, fewer) - price * _cost_of_move(network, net, fewer, 0)
                merit -= luck * _freedom(pins, fewer, 0)
                if merit > most:
                    best, most = (fewer, -1, 0), merit
    return best
