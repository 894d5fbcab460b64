"""Softmax loss over the class scores, and how it changes when one net flips.

The exponential and the logarithm are our own so that they vectorise, and give the same bits on
every processor.
"""

from typing import NamedTuple

import numpy as np

from learnsynth._utils.bits import apply_table
from learnsynth._utils.jit import inlined, kernel, lowest_bit, on_stack, routine
from learnsynth._utils.simd import add_where, load, repeated, store, where
from learnsynth.data.rows import Rows
from learnsynth.learners.vote.network import Network

# Rows come in multiples of this, which is as many as stay in the first cache.
CHUNK = 512
_FLOATS = 16  # In a strip.
_ONE = np.float32(1)


class BatchState(NamedTuple):
    """The rows that the network is fitted to, and its state on them. Loss is in bits."""

    values: np.ndarray  # uint64 (nets and spare rows, words)
    targets: np.ndarray  # float32 (classes, rows); each row's sum to 1
    weights: np.ndarray  # float32 (rows,)
    odds: np.ndarray  # float32 (classes, rows): 2 ** (gain * score), up to a factor for each row
    total_odds: np.ndarray  # float32 (rows,)
    gain: float  # Bits of evidence for one vote: the inverse of a temperature.


@inlined
def exp2(power: np.float32) -> np.float32:
    power = min(max(power, np.float32(-60)), np.float32(60))
    whole = np.floor(power)
    part = power - whole
    curve = np.float32(0.695502) + part * (np.float32(0.2262698) + part * np.float32(0.0782282))
    scale = np.int32(np.int32(whole + np.float32(127)) << 23).view(np.float32)
    return (_ONE + part * curve) * scale


@inlined
def log2(value: np.float32) -> np.float32:
    exponent = np.int32(np.int32(np.float32(value).view(np.int32) - 0x3F3504F3) >> 23)
    near_one = np.int32(np.float32(value).view(np.int32) - (exponent << 23)).view(np.float32)
    ratio = (near_one - _ONE) / (near_one + _ONE)
    return np.float32(exponent) + ratio * (np.float32(2.88539) + np.float32(0.9791) * ratio * ratio)


@kernel
def evaluate(network: Network, order: np.ndarray, values: np.ndarray, scores: np.ndarray) -> None:
    """From the features' rows of `values`, fill those of `order`, and `scores` (classes, rows)."""
    for label in range(len(scores)):
        score, bias = scores[label], np.float32(network.biases[label])
        for row in range(len(score)):
            score[row] = bias
    for net in order:
        apply_table(network.tables[net], network.pins[net], values, net, 0, values.shape[1])
        if network.voter_classes[net] >= 0:
            score = scores[network.voter_classes[net]]
            weight = np.float32(network.voter_weights[net])
            for word in range(values.shape[1]):
                add_where(score, 64 * word, values[net, word], weight)


@kernel
def softmax(scores: np.ndarray, gain: float) -> None:
    """The softmax of each column of (classes, rows), in place."""
    rows, factor = scores.shape[1], np.float32(gain)
    top, total = np.full(rows, -np.inf, np.float32), np.zeros(rows, np.float32)
    for score in scores:
        for row in range(rows):
            top[row] = max(top[row], score[row])
    for score in scores:
        for row in range(rows):
            score[row] = exp2((score[row] - top[row]) * factor)
            total[row] += score[row]
    for score in scores:
        for row in range(rows):
            score[row] /= total[row]


@routine
def flip_losses(
    batch: BatchState, voters: np.ndarray, first: int, end: int, deltas: np.ndarray
) -> float:
    """Fill `deltas` with the change in weighted loss if some voters flipped.

    A line of `voters` is a voter, the row of `batch.values` that it would take, its class and its
    weight; those of one class are next to each other. Works on the rows `first <= row < end`, and
    gives the sum of their changes' magnitudes.
    """
    moved, shifts = on_stack(CHUNK, np.float32), on_stack(CHUNK, np.float32)
    credits, sizes = on_stack(CHUNK, np.float32), on_stack(CHUNK, np.float32)
    zero, one = repeated(np.float32(0)), repeated(_ONE)
    for start in range(first, end, CHUNK):
        for index in range(len(voters)):
            old, new = batch.values[voters[index, 0]], batch.values[voters[index, 1]]
            label, bits = voters[index, 2], np.float32(batch.gain * voters[index, 3])
            step, up, down = repeated(bits), repeated(exp2(bits)), repeated(_ONE / exp2(bits))
            is_next = index > 0 and voters[index - 1, 2] == label
            odds = moved if is_next else batch.odds[label][start:]
            targets = batch.targets[label][start:]
            for word in range(CHUNK // 64):
                before, after = old[start // 64 + word], new[start // 64 + word]
                for lane in range(0, 64, _FLOATS):
                    rises, falls = (after & ~before) >> lane, (before & ~after) >> lane
                    at = 64 * word + lane
                    earlier = load(odds, at)
                    later = earlier * where(rises, up, where(falls, down, one))
                    store(moved, at, later)
                    store(shifts, at, load(shifts, at) + (later - earlier))
                    steps = where(rises, step, zero) - where(falls, step, zero)
                    store(credits, at, load(credits, at) + load(targets, at) * steps)
        totals, weights = batch.total_odds[start:], batch.weights[start:]
        result = deltas[start:]
        for row in range(CHUNK):
            ratio = max(_ONE + shifts[row] / totals[row], np.float32(1e-6))
            result[row] = weights[row] * (log2(ratio) - credits[row])
        for row in range(CHUNK):
            sizes[row] += abs(result[row])
            shifts[row] = credits[row] = 0
    total = 0.0
    for row in range(CHUNK):
        total += sizes[row]
    return total


@routine
def apply_flips(
    batch: BatchState, voter: np.ndarray, changed: np.ndarray, first: int, end: int
) -> None:
    """Update the odds where `changed` is 1, in these words. `voter` is as for `flip_losses`."""
    old, new, odds = batch.values[voter[0]], batch.values[voter[1]], batch.odds[voter[2]]
    up, totals = exp2(np.float32(batch.gain * voter[3])), batch.total_odds
    for word in range(first, end):
        flips = (old[word] ^ new[word]) & changed[word]
        while flips:
            bit = lowest_bit(flips)
            flips &= flips - np.uint64(1)
            row = np.uint64(64 * word + bit)
            before = odds[row]
            odds[row] = before * up if new[word] >> np.uint64(bit) & np.uint64(1) else before / up
            totals[row] = max(totals[row] + (odds[row] - before), odds[row])


def brier_losses(probabilities: np.ndarray, rows: Rows) -> np.ndarray:
    """Each row's share of the weighted Brier score, from probabilities (classes, rows)."""
    misses = probabilities - (rows.labels == np.arange(len(probabilities))[:, None])
    return np.square(misses).sum(axis=0) * rows.weights / rows.weights.sum()
