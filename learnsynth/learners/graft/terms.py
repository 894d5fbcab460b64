"""The move that overrides a site by an AND of many literals."""

import numpy as np

from learnsynth.bits.jit import inlined, popcount, routine
from learnsynth.bits.randomness import random_row, uniform
from learnsynth.learners.graft.sites import Bench, Prices
from learnsynth.learners.graft.wiring import TABLE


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
