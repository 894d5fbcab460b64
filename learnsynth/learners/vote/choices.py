"""The best change to one table's pins, with each unit of size charged at its price."""

from typing import NamedTuple

import numpy as np

from learnsynth.bits.jit import on_stack, routine
from learnsynth.learners.vote.cells import score_kept, score_offers
from learnsynth.learners.vote.network import CELLS, PINS, Network, hold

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
