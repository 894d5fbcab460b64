"""The perceptron rule on packed rows, with inputs of -1 and +1.

`rows` is uint64 (words, rows): a row's inputs lie down its column. `signs` has each row's target,
-1 or +1. `weights` has one for each input, and then the bias.

A row's key is its margin, its sign times its sum, shifted up over its index. A row that need not be
right has `_FREE` added, so the least key names the required row that is most wrong.
"""

import numpy as np

from learnsynth.bits.jit import kernel, popcount

_INDEX_BITS = 28
_STEP = 1 << _INDEX_BITS
_FREE = 1 << 61


def keys_of(sums: np.ndarray, signs: np.ndarray, required: np.ndarray) -> np.ndarray:
    return signs * sums * _STEP + np.arange(len(signs)) + _FREE * ~required


def are_required(keys: np.ndarray) -> np.ndarray:
    return keys < _FREE // 2


@kernel
def converge(
    rows: np.ndarray, signs: np.ndarray, keys: np.ndarray, weights: np.ndarray, most: int
) -> int:
    """Update `weights` and `keys` until every required row is right.

    Gives the number of updates, or -1 if `most` are not enough.
    """
    inputs = len(weights) - 1
    distances = np.zeros(len(keys), np.int64)
    least = _FREE
    for row in range(len(keys)):
        least = min(least, keys[row])
    for update in range(most):
        if least >= _STEP:
            return update
        wrong = least & (_STEP - 1)
        sign = signs[wrong]
        for place in range(inputs):
            bit = np.int64(rows[place >> 6, wrong] >> np.uint64(place & 63) & np.uint64(1))
            weights[place] += sign * (2 * bit - 1)
        weights[inputs] += sign
        for word in range(len(rows)):
            line, own = rows[word], rows[word, wrong]
            for row in range(len(keys)):
                distances[row] += popcount(line[row] ^ own)
        least = _FREE
        for row in range(len(keys)):
            change = (inputs + 1 - 2 * distances[row]) << _INDEX_BITS
            key = keys[row] + (change if signs[row] == sign else -change)
            keys[row], distances[row] = key, 0
            least = min(least, key)
    return most if least >= _STEP else -1


@kernel
def widen(
    rows: np.ndarray,
    signs: np.ndarray,
    keys: np.ndarray,
    weights: np.ndarray,
    most: int,
    patience: int,
    allowance: int,
) -> int:
    """Require the free rows one by one, nearest first, where `most` updates get them right too.

    Ends after `patience` failures in a row, or `allowance` updates. Gives the updates made.
    """
    tried = np.zeros(len(keys), np.int64)
    failures = spent = 0
    while True:
        nearest = 0
        for row in range(len(keys)):
            key = keys[row] - _FREE if keys[row] >= _FREE + _STEP else keys[row]
            keys[row] = key
            nearest = max(nearest, key - tried[row])
        if nearest < _FREE // 2 or failures >= patience or spent >= allowance:
            return spent
        chosen = nearest & (_STEP - 1)
        tried[chosen] = _FREE
        new_keys, new_weights = keys.copy(), weights.copy()
        new_keys[chosen] -= _FREE
        updates = converge(rows, signs, new_keys, new_weights, most)
        if updates < 0:
            failures, spent = failures + 1, spent + most
            continue
        failures, spent = 0, spent + updates
        for row in range(len(keys)):
            keys[row] = new_keys[row]
        for place in range(len(weights)):
            weights[place] = new_weights[place]
