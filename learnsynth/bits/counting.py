"""Counting and information on packed features, held as (words, features)."""

from functools import lru_cache

import numpy as np

from learnsynth.bits.jit import popcount, routine

BIT = 1 << 20


@routine
def add_ones(features: np.ndarray, mask: np.uint64, counts: np.ndarray) -> None:
    """To each of `counts`, add the ones that its word of `features` has under `mask`."""
    for feature in range(len(features)):
        counts[feature] += popcount(features[feature] & mask)


@lru_cache(maxsize=2)
def n_log_n(rows: int) -> np.ndarray:
    """n log2 n for n in 0..rows, in units of 1/`BIT`. Integers, so equal splits tie exactly."""
    counts = np.arange(rows + 1, dtype=np.float64)
    return np.rint(counts * np.log2(np.maximum(counts, 1)) * BIT).astype(np.int64)


@routine
def entropy(table: np.ndarray, negatives: int, positives: int) -> int:
    """The label's entropy over a set of rows, times their number. `table` is `n_log_n`."""
    # Unsigned indices spare the check for a negative one.
    return (
        table[np.uint64(negatives + positives)]
        - table[np.uint64(negatives)]
        - table[np.uint64(positives)]
    )
