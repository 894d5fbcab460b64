"""Boolean functions with known structure, at widths that the IWLS contest does not have."""

import numpy as np

ROWS = 6400


def carry(bits, width):
    """The carry into place `width` of the sum of the two halves of the bits."""
    left, right = np.split(bits, 2, axis=1)
    result = np.zeros(len(bits), bool)
    for place in range(width):
        a, b = left[:, place], right[:, place]
        result = a & b | (a | b) & result
    return result


def top_sum_bit(bits):
    width = bits.shape[1] // 2
    return bits[:, width - 1] ^ bits[:, -1] ^ carry(bits, width - 1)


def greater(bits):
    left, right = np.split(bits, 2, axis=1)
    return carry(np.hstack([left, ~right]), left.shape[1])


def multiplexer(bits):
    selects = bits.shape[1].bit_length() - 1
    address = bits[:, :selects] @ (1 << np.arange(selects))
    return bits[np.arange(len(bits)), selects + address]


def majority(count):
    return lambda bits: 2 * bits[:, :count].sum(axis=1) > count


def parity(count):
    return lambda bits: bits[:, :count].sum(axis=1) % 2 == 1


# The number of inputs, and the function.
FUNCTIONS = {
    "adder12": (24, top_sum_bit),
    "adder48": (96, top_sum_bit),
    "carry24": (48, lambda bits: carry(bits, 24)),
    "greater13": (26, greater),
    "greater75": (150, greater),
    "mux20": (20, multiplexer),
    "mux37": (37, multiplexer),
    "mux70": (70, multiplexer),
    "majority21": (21, majority(21)),
    "majority45of80": (80, majority(45)),
    "parity24": (24, parity(24)),
    "parity40of100": (100, parity(40)),
}


def generate(name, flipped, seed):
    """Training, validation and test rows, as (bits, labels). The test labels are never flipped."""
    inputs, function = FUNCTIONS[name]
    generator = np.random.default_rng(seed)
    parts = []
    for share in (flipped, flipped, 0):
        bits = generator.random((ROWS, inputs)) < 0.5
        parts.append((bits, function(bits) ^ (generator.random(ROWS) < share)))
    return parts
